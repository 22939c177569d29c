# Every guard is on by default. This is where a site tells the guards what they
# cannot find out: uncomment what applies. Unedited, it changes no behaviour.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: DaemonSet
      metadata:
        name: landb-alias-agent
        namespace: landb-system
      spec:
        template:
          spec:
            containers:
              - name: agent
                env:
                  - name: LANDB_GUARD_REMOVALS
                    value: "true"
                  # The ingress controller's Service. A node then serves while it has a ready
                  # endpoint, and no port is tried. This is Traefik's at CERN; that of nginx is
                  # likely kube-system/cern-magnum-ingress-nginx-controller, but unconfirmed.
                  # - name: LANDB_INGRESS_SERVICE
                  #   value: kube-system/cern-magnum-traefik
                  #
                  # Or the ports on which it listens, if they are not 443 or 80.
                  # - name: LANDB_SERVING_PORTS
                  #   value: "8443"
                  #
                  # The LANDB sets that open the firewall to each ingress node, new ones included.
                  # - name: LANDB_INGRESS_NODE_SETS
                  #   value: MY WEB SERVERS
