# A cold build takes minutes for each set of build flags, so there are only two:
# -race for `make test`, and this one for everything else.
GO_ENV = CGO_ENABLED=0 GOFLAGS='$(strip $(shell go env GOFLAGS) -trimpath)'
GO = $(GO_ENV) go

VERSION ?= $(shell git describe --tags --dirty 2>/dev/null || echo dev)
COMMIT ?= $(shell git rev-parse HEAD 2>/dev/null)
# POINT copies a manifest with IMAGE as its image.
POINT = sed 's|^\( *\)image: .*|\1image: $(IMAGE)|'
STAMP = landb-alias-agent/cmd/internal/version
BUILD = build -ldflags '-s -w -X $(STAMP).version=$(VERSION) -X $(STAMP).commit=$(COMMIT)'
# cmd/release is a module of its own, which ./... does not reach.
RELEASE = $(GO) -C cmd/release run . $(1) -dir '$(CURDIR)/$(2)' -platforms '$(3)' -chart '$(CURDIR)/manifests/chart' \
	-version '$(VERSION)' -commit '$(COMMIT)' $(if $(IMAGE),-image '$(IMAGE)')

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE_PLATFORMS ?= linux/amd64,linux/arm64
# Where you will serve dist/. Only the krew manifest names it.
DIST_URL ?= https://example.org/landb-alias-agent/$(VERSION)
DOCKER ?= docker
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
FUZZTIME ?= 30s

.PHONY: help build test lint demo playground manifests push image contract compat soak drill fuzz bench smoke dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-11s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/landb-alias-agent
	$(GO) $(BUILD) -o bin/landb-alias-agent ./cmd/landb-alias-agent

test: ## Run every test, end-to-end suites included
ifneq ($(shell command -v $(firstword $(shell go env CC 2>/dev/null)) 2>/dev/null),)
	CGO_ENABLED=1 go test -race -timeout 30m ./...
else
	@echo 'No C compiler found: testing without the race detector.'
	$(GO) test -timeout 30m ./...
endif
	$(GO) -C cmd/release test ./...
	@command -v helm >/dev/null || echo 'NOT RUN: the chart was not rendered, linted or installed, because helm is not on PATH.'
	@command -v promtool >/dev/null || echo 'NOT RUN: the alert rules were not tested, because promtool is not on PATH.'

lint: ## Run gofmt, go vet and golangci-lint
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "Run gofmt on: $$files" >&2; exit 1; }
	$(GO) vet ./...
	$(GO_ENV) $(GOLANGCI_LINT) run
	cd cmd/release && $(GO) vet ./... && $(GO_ENV) $(GOLANGCI_LINT) run

demo: ## Watch real agents follow a local cluster through its life
	@$(GO) build -o bin/demo ./test/cmd/demo
	@bin/demo

playground: build ## Leave that cluster up; HANDSET=1 starts with hand-set aliases and nothing installed
	@$(GO) build -o bin/demo ./test/cmd/demo
	@bin/demo -playground -binary bin/landb-alias-agent $(if $(HANDSET),-hand-set)

manifests: ## Regenerate manifests/install.yaml, manifests/chart/files and the chart's schema of settings
	$(GO) test ./cmd/internal/settings ./test/manifests -run TestGeneratedFileIsCurrent -count=1 -update

# The stamp alone names the commit: what Go would record depends on untracked files.
push: ## Push IMAGE=registry/name:tag and its chart, with no Docker and no change to the checkout
	$(if $(IMAGE),,$(error Name the image to push: make push IMAGE=registry/name:tag))
	@for platform in $$(echo '$(IMAGE_PLATFORMS)' | tr , ' '); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		echo "Building for $$platform"; \
		GOOS=$$os GOARCH=$$arch $(GO) $(BUILD) -buildvcs=false -o bin/$${os}_$$arch/landb-alias-agent ./cmd/landb-alias-agent || exit; \
	done
	@$(call RELEASE,push,bin,$(IMAGE_PLATFORMS))

image: ## Build and push IMAGE=registry/name:tag with Docker, and point the manifests at it
	$(if $(IMAGE),,$(error Name the image to push: make image IMAGE=registry/name:tag))
	$(DOCKER) buildx build --platform '$(IMAGE_PLATFORMS)' --build-arg 'VERSION=$(VERSION)' --build-arg 'COMMIT=$(COMMIT)' --tag '$(IMAGE)' --push .
	@for file in manifests/base/daemonset.yaml manifests/install.yaml; do \
		$(POINT) $$file >$$file.new && mv $$file.new $$file || exit; \
	done
	@echo 'The manifests now use $(IMAGE). Install with: kubectl apply -f manifests/'

contract: ## Check the stand-in, and any real cloud that the environment names, against one suite
	$(GO) test ./test/contract -count=1 -v

compat: ## Check against earlier releases, which needs the git history
	$(GO) test -tags compat ./test/compat -count=1

drill: ## Print the minutes of traffic that maintenance and slips cost, in simulated time
	$(GO) test ./test/sim -run '^TestDrill$$' -count=1 -v

soak: ## Run the fault simulation with 10,000 seeds
	$(GO) test ./test/sim -run TestSimulation -timeout 0 -seeds=10000

fuzz: ## Run each fuzz target for FUZZTIME
	@grep -ro --include='*_test.go' '^func Fuzz[[:alnum:]_]*' . | while IFS=': ' read -r file _ target; do \
		echo "$$target in $${file%/*}"; \
		$(GO) test "$${file%/*}" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || exit; \
	done

bench: ## Measure latency, calls and memory; ROWS picks some
	$(GO) run ./test/cmd/bench $(if $(ROWS),-rows '$(ROWS)')

smoke: ## Test the DaemonSet with IMAGE, or from CHART, on a throwaway cluster, whose pods reach this machine at LISTEN=host:port
	$(if $(and $(or $(IMAGE),$(CHART)),$(LISTEN)),,$(error This deletes a Node of kubectl's current cluster. Run: make smoke IMAGE=name:tag LISTEN=host:port))
	$(GO) run ./test/cmd/smoke -image '$(IMAGE)' -listen '$(LISTEN)' $(if $(BUSYBOX),-busybox '$(BUSYBOX)') $(CHART)

dist: ## Build archives for PLATFORMS into dist/, with checksums, a krew manifest, and the chart and install manifest for IMAGE
	rm -rf dist && mkdir dist
	$(if $(IMAGE),$(POINT),cat) manifests/install.yaml >dist/install.yaml
	@for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=landb-alias-agent_$(VERSION)_$${os}_$$arch; \
		echo "dist/$$name.tar.gz"; \
		GOOS=$$os GOARCH=$$arch $(GO) $(BUILD) -o dist/$$name/landb-alias-agent ./cmd/landb-alias-agent && \
		cp README.md dist/install.yaml dist/$$name && \
		tar -C dist -czf dist/$$name.tar.gz $$name && rm -r dist/$$name || exit; \
	done
	$(call RELEASE,dist,dist,$(PLATFORMS)) -url '$(DIST_URL)'
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz *.tgz *.yaml >checksums.txt
