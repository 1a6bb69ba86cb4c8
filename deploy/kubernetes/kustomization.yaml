# It expects a Secret named coord with the key COORD_URL. README.md in the folder above shows how to make it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, monitor.yaml]
images:
  - name: coord
    newName: registry.example.com/coord
    newTag: 0.2.0
