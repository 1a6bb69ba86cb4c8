# The manifests of ../kubernetes, with the number of workers left to KEDA.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes, scaler.yaml]
patches:
  - target: { kind: StatefulSet, name: coord-worker }
    patch: '[{ "op": "remove", "path": "/spec/replicas" }]'
