# The least that lets pods lease their worker IDs from kubernetes:///NAMESPACE. Apply it in that
# namespace, and give the pods this service account or bind the role to the one that they have.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: snowflake-id
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: snowflake-id
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: snowflake-id
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: snowflake-id
subjects:
  - kind: ServiceAccount
    name: snowflake-id
