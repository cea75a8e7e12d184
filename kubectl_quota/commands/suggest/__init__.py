"""`suggest`: the smallest quota under which the workloads reach maxReplicas and then roll out unthrottled."""
