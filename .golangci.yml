version: "2"

run:
  build-tags:
    - compat

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - loggercheck
    - makezero
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        product:
          files: ["!$test", "!${base-path}/test/**"]
          deny:
            - pkg: landb-alias-agent/test
              desc: test support is never linked into the product
        openstack:
          files: ["!$test", "!${base-path}/test/**", "!${base-path}/agent/nova/**"]
          deny:
            - pkg: github.com/gophercloud
              desc: only agent/nova talks to OpenStack
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      context-background: true
  exclusions:
    presets:
      - comments
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - landb-alias-agent

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
