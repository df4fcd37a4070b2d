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
    - jsonPath: .status.expiry.object
      name: Object
      type: string
    - jsonPath: .status.expiry.at
      name: Expires
      type: string
    - jsonPath: .status.expiry.usedBy
      name: Used-By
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
          it once they are gone, or at its deadline.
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
              expiry:
                description: >-
                  The deadline of the one object that references this Anchor. It goes then, even
                  if an owner exists.
                nullable: true
                properties:
                  afterSeconds:
                    description: It goes once it has not been deployed for this long.
                    format: uint32
                    maximum: 31536000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  at:
                    description: It goes at this time at the latest.
                    format: date-time
                    nullable: true
                    type: string
                  generated:
                    description: >-
                      Where the object's name is only the prefix of a generated one, this tells it
                      from the next.
                    nullable: true
                    type: string
                  object:
                    description: The one object that references this Anchor.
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
                  rule:
                    description: The rule that gave afterSeconds or unused.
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
                  unused:
                    description: It goes once it has been seen in use, and then not for a while.
                    nullable: true
                    properties:
                      delaySeconds:
                        description: For how long nothing must have used it.
                        format: uint32
                        maximum: 31536000.0
                        minimum: 0.0
                        type: integer
                      due:
                        description: The object is due by another trigger, and only its use has kept it.
                        type: boolean
                      selector:
                        description: The selector of a Service or PodDisruptionBudget.
                        nullable: true
                        properties:
                          matchExpressions:
                            description: >-
                              matchExpressions is a list of label selector requirements. The requirements are
                              ANDed.
                            items:
                              description: >-
                                A label selector requirement is a selector that contains values, a key, and an
                                operator that relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector applies to.
                                  type: string
                                operator:
                                  description: >-
                                    operator represents a key's relationship to a set of values. Valid operators
                                    are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: >-
                                    values is an array of string values. If the operator is In or NotIn, the values
                                    array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                    array must be empty. This array is replaced during a strategic merge patch.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: >-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the
                              matchLabels map is equivalent to an element of matchExpressions, whose key field is
                              "key", the operator is "In", and the values array contains only "value". The
                              requirements are ANDed.
                            type: object
                        type: object
                    required:
                    - delaySeconds
                    type: object
                required:
                - object
                type: object
              owners:
                description: >-
                  The Anchor goes when all of these are gone. One that has a deadline may have
                  none.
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
              expiry:
                description: How near its deadline is.
                nullable: true
                properties:
                  at:
                    description: When it goes, unless it is renewed or used.
                    format: date-time
                    nullable: true
                    type: string
                  fields:
                    description: >-
                      A digest of which fields it had at its last renewal. Removing one leaves no
                      time in managedFields.
                    nullable: true
                    type: string
                  held:
                    description: Why it gets no notice, and so does not expire.
                    nullable: true
                    type: string
                  lastUsed:
                    description: >-
                      When its last user was seen to be gone. It is not set while it has a user, or
                      has never had one.
                    format: date-time
                    nullable: true
                    type: string
                  noticedAt:
                    description: When its Expiring Event was written.
                    format: date-time
                    nullable: true
                    type: string
                  object:
                    description: The object, as KIND/NAME.
                    type: string
                  renewedAt:
                    description: When it was tied or last deployed.
                    format: date-time
                    type: string
                  uid:
                    description: Its UID, once its write has been seen to pass.
                    nullable: true
                    type: string
                  unusedSince:
                    description: >-
                      When it was deleted or dropped its reference. The Anchor is then removed with
                      orphaning.
                    format: date-time
                    nullable: true
                    type: string
                  usedBy:
                    description: One of its users, as KIND/NAME.
                    nullable: true
                    type: string
                required:
                - object
                - renewedAt
                type: object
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
    - jsonPath: .status.expiry.object
      name: Object
      type: string
    - jsonPath: .status.expiry.at
      name: Expires
      type: string
    - jsonPath: .status.expiry.usedBy
      name: Used-By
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
          it once they are gone, or at its deadline.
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
              expiry:
                description: >-
                  The deadline of the one object that references this Anchor. It goes then, even
                  if an owner exists.
                nullable: true
                properties:
                  afterSeconds:
                    description: It goes once it has not been deployed for this long.
                    format: uint32
                    maximum: 31536000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  at:
                    description: It goes at this time at the latest.
                    format: date-time
                    nullable: true
                    type: string
                  generated:
                    description: >-
                      Where the object's name is only the prefix of a generated one, this tells it
                      from the next.
                    nullable: true
                    type: string
                  object:
                    description: The one object that references this Anchor.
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
                  rule:
                    description: The rule that gave afterSeconds or unused.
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
                  unused:
                    description: It goes once it has been seen in use, and then not for a while.
                    nullable: true
                    properties:
                      delaySeconds:
                        description: For how long nothing must have used it.
                        format: uint32
                        maximum: 31536000.0
                        minimum: 0.0
                        type: integer
                      due:
                        description: The object is due by another trigger, and only its use has kept it.
                        type: boolean
                      selector:
                        description: The selector of a Service or PodDisruptionBudget.
                        nullable: true
                        properties:
                          matchExpressions:
                            description: >-
                              matchExpressions is a list of label selector requirements. The requirements are
                              ANDed.
                            items:
                              description: >-
                                A label selector requirement is a selector that contains values, a key, and an
                                operator that relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector applies to.
                                  type: string
                                operator:
                                  description: >-
                                    operator represents a key's relationship to a set of values. Valid operators
                                    are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: >-
                                    values is an array of string values. If the operator is In or NotIn, the values
                                    array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                    array must be empty. This array is replaced during a strategic merge patch.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: >-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the
                              matchLabels map is equivalent to an element of matchExpressions, whose key field is
                              "key", the operator is "In", and the values array contains only "value". The
                              requirements are ANDed.
                            type: object
                        type: object
                    required:
                    - delaySeconds
                    type: object
                required:
                - object
                type: object
              owners:
                description: >-
                  The Anchor goes when all of these are gone. One that has a deadline may have
                  none.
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
              expiry:
                description: How near its deadline is.
                nullable: true
                properties:
                  at:
                    description: When it goes, unless it is renewed or used.
                    format: date-time
                    nullable: true
                    type: string
                  fields:
                    description: >-
                      A digest of which fields it had at its last renewal. Removing one leaves no
                      time in managedFields.
                    nullable: true
                    type: string
                  held:
                    description: Why it gets no notice, and so does not expire.
                    nullable: true
                    type: string
                  lastUsed:
                    description: >-
                      When its last user was seen to be gone. It is not set while it has a user, or
                      has never had one.
                    format: date-time
                    nullable: true
                    type: string
                  noticedAt:
                    description: When its Expiring Event was written.
                    format: date-time
                    nullable: true
                    type: string
                  object:
                    description: The object, as KIND/NAME.
                    type: string
                  renewedAt:
                    description: When it was tied or last deployed.
                    format: date-time
                    type: string
                  uid:
                    description: Its UID, once its write has been seen to pass.
                    nullable: true
                    type: string
                  unusedSince:
                    description: >-
                      When it was deleted or dropped its reference. The Anchor is then removed with
                      orphaning.
                    format: date-time
                    nullable: true
                    type: string
                  usedBy:
                    description: One of its users, as KIND/NAME.
                    nullable: true
                    type: string
                required:
                - object
                - renewedAt
                type: object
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
    - jsonPath: .status.expiry.object
      name: Object
      type: string
    - jsonPath: .status.expiry.at
      name: Expires
      type: string
    - jsonPath: .status.expiry.usedBy
      name: Used-By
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
          Shows that ownerstamp deleted the Anchor with this UID because it was due, or
          that the object with this UID was due but in use. It goes by itself.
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
              expiry:
                description: >-
                  The deadline of the one object that references this Anchor. It goes then, even
                  if an owner exists.
                nullable: true
                properties:
                  afterSeconds:
                    description: It goes once it has not been deployed for this long.
                    format: uint32
                    maximum: 31536000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  at:
                    description: It goes at this time at the latest.
                    format: date-time
                    nullable: true
                    type: string
                  generated:
                    description: >-
                      Where the object's name is only the prefix of a generated one, this tells it
                      from the next.
                    nullable: true
                    type: string
                  object:
                    description: The one object that references this Anchor.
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
                  rule:
                    description: The rule that gave afterSeconds or unused.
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
                  unused:
                    description: It goes once it has been seen in use, and then not for a while.
                    nullable: true
                    properties:
                      delaySeconds:
                        description: For how long nothing must have used it.
                        format: uint32
                        maximum: 31536000.0
                        minimum: 0.0
                        type: integer
                      due:
                        description: The object is due by another trigger, and only its use has kept it.
                        type: boolean
                      selector:
                        description: The selector of a Service or PodDisruptionBudget.
                        nullable: true
                        properties:
                          matchExpressions:
                            description: >-
                              matchExpressions is a list of label selector requirements. The requirements are
                              ANDed.
                            items:
                              description: >-
                                A label selector requirement is a selector that contains values, a key, and an
                                operator that relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector applies to.
                                  type: string
                                operator:
                                  description: >-
                                    operator represents a key's relationship to a set of values. Valid operators
                                    are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: >-
                                    values is an array of string values. If the operator is In or NotIn, the values
                                    array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                    array must be empty. This array is replaced during a strategic merge patch.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: >-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the
                              matchLabels map is equivalent to an element of matchExpressions, whose key field is
                              "key", the operator is "In", and the values array contains only "value". The
                              requirements are ANDed.
                            type: object
                        type: object
                    required:
                    - delaySeconds
                    type: object
                required:
                - object
                type: object
              owners:
                description: >-
                  The Anchor goes when all of these are gone. One that has a deadline may have
                  none.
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
              expiry:
                description: How near its deadline is.
                nullable: true
                properties:
                  at:
                    description: When it goes, unless it is renewed or used.
                    format: date-time
                    nullable: true
                    type: string
                  fields:
                    description: >-
                      A digest of which fields it had at its last renewal. Removing one leaves no
                      time in managedFields.
                    nullable: true
                    type: string
                  held:
                    description: Why it gets no notice, and so does not expire.
                    nullable: true
                    type: string
                  lastUsed:
                    description: >-
                      When its last user was seen to be gone. It is not set while it has a user, or
                      has never had one.
                    format: date-time
                    nullable: true
                    type: string
                  noticedAt:
                    description: When its Expiring Event was written.
                    format: date-time
                    nullable: true
                    type: string
                  object:
                    description: The object, as KIND/NAME.
                    type: string
                  renewedAt:
                    description: When it was tied or last deployed.
                    format: date-time
                    type: string
                  uid:
                    description: Its UID, once its write has been seen to pass.
                    nullable: true
                    type: string
                  unusedSince:
                    description: >-
                      When it was deleted or dropped its reference. The Anchor is then removed with
                      orphaning.
                    format: date-time
                    nullable: true
                    type: string
                  usedBy:
                    description: One of its users, as KIND/NAME.
                    nullable: true
                    type: string
                required:
                - object
                - renewedAt
                type: object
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
    - jsonPath: .status.expiry.object
      name: Object
      type: string
    - jsonPath: .status.expiry.at
      name: Expires
      type: string
    - jsonPath: .status.expiry.usedBy
      name: Used-By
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
          Shows that ownerstamp deleted the Anchor with this UID because it was due, or
          that the object with this UID was due but in use. It goes by itself.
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
              expiry:
                description: >-
                  The deadline of the one object that references this Anchor. It goes then, even
                  if an owner exists.
                nullable: true
                properties:
                  afterSeconds:
                    description: It goes once it has not been deployed for this long.
                    format: uint32
                    maximum: 31536000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  at:
                    description: It goes at this time at the latest.
                    format: date-time
                    nullable: true
                    type: string
                  generated:
                    description: >-
                      Where the object's name is only the prefix of a generated one, this tells it
                      from the next.
                    nullable: true
                    type: string
                  object:
                    description: The one object that references this Anchor.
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
                  rule:
                    description: The rule that gave afterSeconds or unused.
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
                  unused:
                    description: It goes once it has been seen in use, and then not for a while.
                    nullable: true
                    properties:
                      delaySeconds:
                        description: For how long nothing must have used it.
                        format: uint32
                        maximum: 31536000.0
                        minimum: 0.0
                        type: integer
                      due:
                        description: The object is due by another trigger, and only its use has kept it.
                        type: boolean
                      selector:
                        description: The selector of a Service or PodDisruptionBudget.
                        nullable: true
                        properties:
                          matchExpressions:
                            description: >-
                              matchExpressions is a list of label selector requirements. The requirements are
                              ANDed.
                            items:
                              description: >-
                                A label selector requirement is a selector that contains values, a key, and an
                                operator that relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector applies to.
                                  type: string
                                operator:
                                  description: >-
                                    operator represents a key's relationship to a set of values. Valid operators
                                    are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: >-
                                    values is an array of string values. If the operator is In or NotIn, the values
                                    array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                    array must be empty. This array is replaced during a strategic merge patch.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: >-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the
                              matchLabels map is equivalent to an element of matchExpressions, whose key field is
                              "key", the operator is "In", and the values array contains only "value". The
                              requirements are ANDed.
                            type: object
                        type: object
                    required:
                    - delaySeconds
                    type: object
                required:
                - object
                type: object
              owners:
                description: >-
                  The Anchor goes when all of these are gone. One that has a deadline may have
                  none.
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
              expiry:
                description: How near its deadline is.
                nullable: true
                properties:
                  at:
                    description: When it goes, unless it is renewed or used.
                    format: date-time
                    nullable: true
                    type: string
                  fields:
                    description: >-
                      A digest of which fields it had at its last renewal. Removing one leaves no
                      time in managedFields.
                    nullable: true
                    type: string
                  held:
                    description: Why it gets no notice, and so does not expire.
                    nullable: true
                    type: string
                  lastUsed:
                    description: >-
                      When its last user was seen to be gone. It is not set while it has a user, or
                      has never had one.
                    format: date-time
                    nullable: true
                    type: string
                  noticedAt:
                    description: When its Expiring Event was written.
                    format: date-time
                    nullable: true
                    type: string
                  object:
                    description: The object, as KIND/NAME.
                    type: string
                  renewedAt:
                    description: When it was tied or last deployed.
                    format: date-time
                    type: string
                  uid:
                    description: Its UID, once its write has been seen to pass.
                    nullable: true
                    type: string
                  unusedSince:
                    description: >-
                      When it was deleted or dropped its reference. The Anchor is then removed with
                      orphaning.
                    format: date-time
                    nullable: true
                    type: string
                  usedBy:
                    description: One of its users, as KIND/NAME.
                    nullable: true
                    type: string
                required:
                - object
                - renewedAt
                type: object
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
