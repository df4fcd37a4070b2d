# Generated from src/anchor by tests/generated_crds.rs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: anchors.ownerstamp.io
spec:
  group: ownerstamp.io
  names:
    kind: Anchor
    plural: anchors
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.owners
      name: Owners
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.deleteAt
      name: Goes-At
      type: string
    - jsonPath: .status.held
      name: Held
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.delaySeconds
      name: Delay
      priority: 1
      type: integer
    - jsonPath: .spec.applyNumber
      name: Apply
      priority: 1
      type: integer
    - jsonPath: .spec.rule.name
      name: Rule
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Stands in for the owners of the objects that reference it. ownerstamp deletes
          it once they are gone.
        properties:
          spec:
            description: >-
              When this Anchor, and so everything that references it, is to be deleted. It
              never changes.
            properties:
              applyNumber:
                description: An owner whose prune-below is higher than this counts as gone.
                format: int64
                nullable: true
                type: integer
              bindsToAll:
                description: The Anchor waits until all its owners exist at once, and not just one.
                type: boolean
              delaySeconds:
                description: How long the owners must stay gone.
                format: uint32
                maximum: 31536000.0
                minimum: 0.0
                type: integer
              owners:
                description: The Anchor goes when all of these are gone.
                items:
                  description: >-
                    One object, by name. An owner that is deleted and created again is the same
                    owner.
                  properties:
                    group:
                      default: ""
                      description: The API group; empty for the core group.
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      description: Absent for a cluster-scoped owner.
                      nullable: true
                      type: string
                    resource:
                      description: The kind's plural, as in its URL.
                      type: string
                  required:
                  - kind
                  - name
                  - resource
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              rule:
                description: >-
                  The rule that gave these owners. The Anchor is deleted only while a rule still
                  gives such owners.
                nullable: true
                properties:
                  digest:
                    description: Of the rule's `match` and `deleteWith`.
                    type: string
                  name:
                    type: string
                required:
                - digest
                - name
                type: object
            required:
            - delaySeconds
            - owners
            type: object
            x-kubernetes-validations:
            - message: an Anchor's spec cannot change; change the dependent's annotations instead
              rule: self == oldSelf
          status:
            nullable: true
            properties:
              deleteAt:
                description: When a Leaving Anchor is due to be deleted.
                format: date-time
                nullable: true
                type: string
              held:
                description: Why it is not deleted although no owner is seen to hold.
                nullable: true
                type: string
              installation:
                description: The installation of ownerstamp that last saw an owner hold.
                nullable: true
                type: string
              message:
                description: Why the state was entered.
                nullable: true
                type: string
              neededAt:
                description: When the last check last needed this tombstone.
                format: date-time
                nullable: true
                type: string
              orphaned:
                description: >-
                  The UIDs of owners whose delete was to keep the dependents. They never bind
                  this Anchor again.
                items:
                  type: string
                type: array
              owners:
                description: The owners, in words.
                nullable: true
                type: string
              rolledBack:
                description: >-
                  A prune-below that an apply of a lower number has called off. Only a higher one
                  prunes again.
                format: int64
                nullable: true
                type: integer
              seen:
                description: >-
                  Of several owners, those that have been seen to exist. The Anchor stays until
                  all have.
                items:
                  type: string
                type: array
              since:
                description: When the state was entered.
                format: date-time
                nullable: true
                type: string
              state:
                default: Waiting
                description: Waiting for an owner, Bound to one, or Leaving because none holds.
                enum:
                - Waiting
                - Bound
                - Leaving
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusteranchors.ownerstamp.io
spec:
  group: ownerstamp.io
  names:
    kind: ClusterAnchor
    plural: clusteranchors
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.owners
      name: Owners
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.deleteAt
      name: Goes-At
      type: string
    - jsonPath: .status.held
      name: Held
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.delaySeconds
      name: Delay
      priority: 1
      type: integer
    - jsonPath: .spec.applyNumber
      name: Apply
      priority: 1
      type: integer
    - jsonPath: .spec.rule.name
      name: Rule
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Stands in for the owners of the objects that reference it. ownerstamp deletes
          it once they are gone.
        properties:
          spec:
            description: >-
              When this Anchor, and so everything that references it, is to be deleted. It
              never changes.
            properties:
              applyNumber:
                description: An owner whose prune-below is higher than this counts as gone.
                format: int64
                nullable: true
                type: integer
              bindsToAll:
                description: The Anchor waits until all its owners exist at once, and not just one.
                type: boolean
              delaySeconds:
                description: How long the owners must stay gone.
                format: uint32
                maximum: 31536000.0
                minimum: 0.0
                type: integer
              owners:
                description: The Anchor goes when all of these are gone.
                items:
                  description: >-
                    One object, by name. An owner that is deleted and created again is the same
                    owner.
                  properties:
                    group:
                      default: ""
                      description: The API group; empty for the core group.
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      description: Absent for a cluster-scoped owner.
                      nullable: true
                      type: string
                    resource:
                      description: The kind's plural, as in its URL.
                      type: string
                  required:
                  - kind
                  - name
                  - resource
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              rule:
                description: >-
                  The rule that gave these owners. The Anchor is deleted only while a rule still
                  gives such owners.
                nullable: true
                properties:
                  digest:
                    description: Of the rule's `match` and `deleteWith`.
                    type: string
                  name:
                    type: string
                required:
                - digest
                - name
                type: object
            required:
            - delaySeconds
            - owners
            type: object
            x-kubernetes-validations:
            - message: an Anchor's spec cannot change; change the dependent's annotations instead
              rule: self == oldSelf
          status:
            nullable: true
            properties:
              deleteAt:
                description: When a Leaving Anchor is due to be deleted.
                format: date-time
                nullable: true
                type: string
              held:
                description: Why it is not deleted although no owner is seen to hold.
                nullable: true
                type: string
              installation:
                description: The installation of ownerstamp that last saw an owner hold.
                nullable: true
                type: string
              message:
                description: Why the state was entered.
                nullable: true
                type: string
              neededAt:
                description: When the last check last needed this tombstone.
                format: date-time
                nullable: true
                type: string
              orphaned:
                description: >-
                  The UIDs of owners whose delete was to keep the dependents. They never bind
                  this Anchor again.
                items:
                  type: string
                type: array
              owners:
                description: The owners, in words.
                nullable: true
                type: string
              rolledBack:
                description: >-
                  A prune-below that an apply of a lower number has called off. Only a higher one
                  prunes again.
                format: int64
                nullable: true
                type: integer
              seen:
                description: >-
                  Of several owners, those that have been seen to exist. The Anchor stays until
                  all have.
                items:
                  type: string
                type: array
              since:
                description: When the state was entered.
                format: date-time
                nullable: true
                type: string
              state:
                default: Waiting
                description: Waiting for an owner, Bound to one, or Leaving because none holds.
                enum:
                - Waiting
                - Bound
                - Leaving
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tombstones.ownerstamp.io
spec:
  group: ownerstamp.io
  names:
    kind: Tombstone
    plural: tombstones
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.owners
      name: Owners
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.deleteAt
      name: Goes-At
      type: string
    - jsonPath: .status.held
      name: Held
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.delaySeconds
      name: Delay
      priority: 1
      type: integer
    - jsonPath: .spec.applyNumber
      name: Apply
      priority: 1
      type: integer
    - jsonPath: .spec.rule.name
      name: Rule
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Shows that ownerstamp deleted the Anchor with this UID because it was due. It
          goes by itself.
        properties:
          spec:
            description: >-
              When this Anchor, and so everything that references it, is to be deleted. It
              never changes.
            properties:
              applyNumber:
                description: An owner whose prune-below is higher than this counts as gone.
                format: int64
                nullable: true
                type: integer
              bindsToAll:
                description: The Anchor waits until all its owners exist at once, and not just one.
                type: boolean
              delaySeconds:
                description: How long the owners must stay gone.
                format: uint32
                maximum: 31536000.0
                minimum: 0.0
                type: integer
              owners:
                description: The Anchor goes when all of these are gone.
                items:
                  description: >-
                    One object, by name. An owner that is deleted and created again is the same
                    owner.
                  properties:
                    group:
                      default: ""
                      description: The API group; empty for the core group.
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      description: Absent for a cluster-scoped owner.
                      nullable: true
                      type: string
                    resource:
                      description: The kind's plural, as in its URL.
                      type: string
                  required:
                  - kind
                  - name
                  - resource
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              rule:
                description: >-
                  The rule that gave these owners. The Anchor is deleted only while a rule still
                  gives such owners.
                nullable: true
                properties:
                  digest:
                    description: Of the rule's `match` and `deleteWith`.
                    type: string
                  name:
                    type: string
                required:
                - digest
                - name
                type: object
            required:
            - delaySeconds
            - owners
            type: object
            x-kubernetes-validations:
            - message: an Anchor's spec cannot change; change the dependent's annotations instead
              rule: self == oldSelf
          status:
            nullable: true
            properties:
              deleteAt:
                description: When a Leaving Anchor is due to be deleted.
                format: date-time
                nullable: true
                type: string
              held:
                description: Why it is not deleted although no owner is seen to hold.
                nullable: true
                type: string
              installation:
                description: The installation of ownerstamp that last saw an owner hold.
                nullable: true
                type: string
              message:
                description: Why the state was entered.
                nullable: true
                type: string
              neededAt:
                description: When the last check last needed this tombstone.
                format: date-time
                nullable: true
                type: string
              orphaned:
                description: >-
                  The UIDs of owners whose delete was to keep the dependents. They never bind
                  this Anchor again.
                items:
                  type: string
                type: array
              owners:
                description: The owners, in words.
                nullable: true
                type: string
              rolledBack:
                description: >-
                  A prune-below that an apply of a lower number has called off. Only a higher one
                  prunes again.
                format: int64
                nullable: true
                type: integer
              seen:
                description: >-
                  Of several owners, those that have been seen to exist. The Anchor stays until
                  all have.
                items:
                  type: string
                type: array
              since:
                description: When the state was entered.
                format: date-time
                nullable: true
                type: string
              state:
                default: Waiting
                description: Waiting for an owner, Bound to one, or Leaving because none holds.
                enum:
                - Waiting
                - Bound
                - Leaving
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustertombstones.ownerstamp.io
spec:
  group: ownerstamp.io
  names:
    kind: ClusterTombstone
    plural: clustertombstones
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.owners
      name: Owners
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.deleteAt
      name: Goes-At
      type: string
    - jsonPath: .status.held
      name: Held
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.delaySeconds
      name: Delay
      priority: 1
      type: integer
    - jsonPath: .spec.applyNumber
      name: Apply
      priority: 1
      type: integer
    - jsonPath: .spec.rule.name
      name: Rule
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Shows that ownerstamp deleted the Anchor with this UID because it was due. It
          goes by itself.
        properties:
          spec:
            description: >-
              When this Anchor, and so everything that references it, is to be deleted. It
              never changes.
            properties:
              applyNumber:
                description: An owner whose prune-below is higher than this counts as gone.
                format: int64
                nullable: true
                type: integer
              bindsToAll:
                description: The Anchor waits until all its owners exist at once, and not just one.
                type: boolean
              delaySeconds:
                description: How long the owners must stay gone.
                format: uint32
                maximum: 31536000.0
                minimum: 0.0
                type: integer
              owners:
                description: The Anchor goes when all of these are gone.
                items:
                  description: >-
                    One object, by name. An owner that is deleted and created again is the same
                    owner.
                  properties:
                    group:
                      default: ""
                      description: The API group; empty for the core group.
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      description: Absent for a cluster-scoped owner.
                      nullable: true
                      type: string
                    resource:
                      description: The kind's plural, as in its URL.
                      type: string
                  required:
                  - kind
                  - name
                  - resource
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              rule:
                description: >-
                  The rule that gave these owners. The Anchor is deleted only while a rule still
                  gives such owners.
                nullable: true
                properties:
                  digest:
                    description: Of the rule's `match` and `deleteWith`.
                    type: string
                  name:
                    type: string
                required:
                - digest
                - name
                type: object
            required:
            - delaySeconds
            - owners
            type: object
            x-kubernetes-validations:
            - message: an Anchor's spec cannot change; change the dependent's annotations instead
              rule: self == oldSelf
          status:
            nullable: true
            properties:
              deleteAt:
                description: When a Leaving Anchor is due to be deleted.
                format: date-time
                nullable: true
                type: string
              held:
                description: Why it is not deleted although no owner is seen to hold.
                nullable: true
                type: string
              installation:
                description: The installation of ownerstamp that last saw an owner hold.
                nullable: true
                type: string
              message:
                description: Why the state was entered.
                nullable: true
                type: string
              neededAt:
                description: When the last check last needed this tombstone.
                format: date-time
                nullable: true
                type: string
              orphaned:
                description: >-
                  The UIDs of owners whose delete was to keep the dependents. They never bind
                  this Anchor again.
                items:
                  type: string
                type: array
              owners:
                description: The owners, in words.
                nullable: true
                type: string
              rolledBack:
                description: >-
                  A prune-below that an apply of a lower number has called off. Only a higher one
                  prunes again.
                format: int64
                nullable: true
                type: integer
              seen:
                description: >-
                  Of several owners, those that have been seen to exist. The Anchor stays until
                  all have.
                items:
                  type: string
                type: array
              since:
                description: When the state was entered.
                format: date-time
                nullable: true
                type: string
              state:
                default: Waiting
                description: Waiting for an owner, Bound to one, or Leaving because none holds.
                enum:
                - Waiting
                - Bound
                - Leaving
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
