"""The nodes of the built-in Kubernetes: stand-ins, or real kubelets in a sandbox."""
