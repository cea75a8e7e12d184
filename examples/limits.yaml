# A policy to try in every namespace, with `whatif -A`.
apiVersion: v1
kind: LimitRange
metadata:
  name: bounds
spec:
  limits:
  - type: Container
    min:
      cpu: '1'
