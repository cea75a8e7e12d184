"""The only I/O: kubeconfig, API client, snapshots and manifests."""
