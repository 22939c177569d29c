# Generated from manifests/base by `make manifests`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  name: landb-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
  name: landbaliases.landb.cern.ch
spec:
  group: landb.cern.ch
  names:
    kind: LandbAlias
    listKind: LandbAliasList
    plural: landbaliases
    singular: landbalias
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.host
      name: Host
      type: string
    - jsonPath: .status.carried
      name: Nodes
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Published")].lastTransitionTime
      name: Since
      type: date
    - jsonPath: .status.conditions[?(@.type=="InDNS")].status
      name: InDNS
      type: string
    - jsonPath: .status.conditions[?(@.type=="Published")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: LandbAlias says whether a .cern.ch host that this namespace asks
          for is published in LANDB, and if not, why. It is a report that landb-alias-agent
          keeps. Nothing is decided from it, and an edit is overwritten.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          status:
            description: What the agents on the ingress nodes report of the name.
            properties:
              carried:
                description: How many of the nodes that should carry the name do,
                  such as 2/3.
                type: string
              conditions:
                description: Published is True while some server carries the name,
                  unless it is NotServed. InDNS is True while DNS gives the address
                  of a node that carries it.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the leader saw the condition's status change.
                      format: date-time
                      type: string
                    message:
                      description: When DNS should follow, or what is wrong and what
                        to do about it.
                      type: string
                    reason:
                      description: For Published, state or NotServed. For InDNS, one
                        of InDNS, Waiting, DNSDiffers and Unknown.
                      type: string
                    status:
                      description: Unknown while no agent reports, or while DNS is
                        not asked or does not answer.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Published or InDNS.
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              dnsExpectedTime:
                description: When DNS should have the name, or should have had it,
                  while it does not.
                format: date-time
                type: string
              host:
                description: The name in DNS.
                type: string
              nodes:
                description: The nodes whose servers carry the name.
                items:
                  type: string
                type: array
              objects:
                description: The first 20 objects of this namespace that ask for the
                  name, such as "Ingress team/shop".
                items:
                  type: string
                type: array
              removalTime:
                description: When a Delayed name leaves the last of its servers, unless
                  it is asked for again.
                format: date-time
                type: string
              state:
                description: Published; Delayed or Held, if nothing asks for the name
                  any more and it waits to be removed; NotServed, if no node that
                  has it answers; or else the reason why it is not published.
                type: string
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
  name: landb-alias-agent
  namespace: landb-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
  name: landb-alias-agent-cloud-config
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - cloud-config
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
  name: landb-alias-agent
  namespace: landb-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
  name: landb-alias-agent
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  - ingressclasses
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gateways
  - listenersets
  - httproutes
  - grpcroutes
  - tlsroutes
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - landb.cern.ch
  resources:
  - landbaliases
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - ""
  resourceNames:
  - kube-system
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: landb-alias-agent-view
rules:
- apiGroups:
  - landb.cern.ch
  resources:
  - landbaliases
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
  name: landb-alias-agent-cloud-config
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: landb-alias-agent-cloud-config
subjects:
- kind: ServiceAccount
  name: landb-alias-agent
  namespace: landb-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
  name: landb-alias-agent
  namespace: landb-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: landb-alias-agent
subjects:
- kind: ServiceAccount
  name: landb-alias-agent
  namespace: landb-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
  name: landb-alias-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: landb-alias-agent
subjects:
- kind: ServiceAccount
  name: landb-alias-agent
  namespace: landb-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app.kubernetes.io/name: landb-alias-agent
  name: landb-alias-agent
  namespace: landb-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: landb-alias-agent
  template:
    metadata:
      annotations:
        prometheus.io/path: /metrics
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/name: landb-alias-agent
    spec:
      containers:
      - env:
        - name: LANDB_NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        - name: LANDB_NODE_ADDRESS
          valueFrom:
            fieldRef:
              fieldPath: status.hostIP
        - name: LANDB_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: LANDB_CLOUD_CONFIG_SECRET
          value: kube-system/cloud-config
        - name: LANDB_CHECK_DNS
          value: "true"
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        image: localhost/landb-alias-agent:dev
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: metrics
          periodSeconds: 20
          timeoutSeconds: 5
        name: agent
        ports:
        - containerPort: 8080
          name: metrics
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 5
          timeoutSeconds: 3
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 48Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: landb-alias-agent
      tolerations:
      - operator: Exists
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 100%
    type: RollingUpdate
