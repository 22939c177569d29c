# Generated from manifests/base/landbalias.yaml by `make manifests`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: landbaliases.landb.cern.ch
spec:
  group: landb.cern.ch
  scope: Namespaced
  names:
    kind: LandbAlias
    listKind: LandbAliasList
    plural: landbaliases
    singular: landbalias
  versions:
    # There is no status subresource: the leader writes the whole object, in one request.
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Host
          type: string
          jsonPath: .status.host
        - name: Nodes
          type: string
          jsonPath: .status.carried
        - name: State
          type: string
          jsonPath: .status.state
        - name: Since
          type: date
          jsonPath: .status.conditions[?(@.type=="Published")].lastTransitionTime
        - name: InDNS
          type: string
          jsonPath: .status.conditions[?(@.type=="InDNS")].status
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Published")].message
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            LandbAlias says whether a .cern.ch host that this namespace asks for is published in LANDB, and if not, why.
            It is a report that landb-alias-agent keeps. Nothing is decided from it, and an edit is overwritten.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            status:
              type: object
              description: What the agents on the ingress nodes report of the name.
              properties:
                host:
                  type: string
                  description: The name in DNS.
                state:
                  type: string
                  description: >-
                    Published; Delayed or Held, if nothing asks for the name any more and it waits to be removed;
                    NotServed, if no node that has it answers; or else the reason why it is not published.
                carried:
                  type: string
                  description: How many of the nodes that should carry the name do, such as 2/3.
                nodes:
                  type: array
                  description: The nodes whose servers carry the name.
                  items:
                    type: string
                objects:
                  type: array
                  description: The first 20 objects of this namespace that ask for the name, such as "Ingress team/shop".
                  items:
                    type: string
                removalTime:
                  type: string
                  format: date-time
                  description: When a Delayed name leaves the last of its servers, unless it is asked for again.
                dnsExpectedTime:
                  type: string
                  format: date-time
                  description: When DNS should have the name, or should have had it, while it does not.
                conditions:
                  type: array
                  description: >-
                    Published is True while some server carries the name, unless it is NotServed.
                    InDNS is True while DNS gives the address of a node that carries it.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type:
                        type: string
                        description: Published or InDNS.
                      status:
                        type: string
                        enum: ["True", "False", "Unknown"]
                        description: Unknown while no agent reports, or while DNS is not asked or does not answer.
                      reason:
                        type: string
                        description: For Published, state or NotServed. For InDNS, one of InDNS, Waiting, DNSDiffers and Unknown.
                      message:
                        type: string
                        description: When DNS should follow, or what is wrong and what to do about it.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the leader saw the condition's status change.
---
# Whoever may view a namespace may read its LandbAliases.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: landb-alias-agent-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [landb.cern.ch]
    resources: [landbaliases]
    verbs: [get, list, watch]
