"""A real control plane on loopback, with clients, proxies and a fake kubelet."""
