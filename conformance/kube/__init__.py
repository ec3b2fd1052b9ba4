"""The Kubernetes client, kubeconfigs, and the private control plane."""
