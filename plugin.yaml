# For kubectl 1.8 to 1.11, as `kubectl plugin quota`. Later releases find kubectl-quota on PATH by themselves.
name: quota
shortDesc: Who holds a quota, whether a release fits it, and why a pod was refused
longDesc: Each command takes kubectl's flags and those that it lists. Put any other flag after --.
tree:
  - name: usage
    shortDesc: Show how full each quota is, and who holds it
    command: kubectl-quota usage
    flags:
      - &output {name: output, shorthand: o, desc: The output format}
      - &snapshot {name: snapshot, desc: "Read a saved file or directory, not a cluster"}
  - name: describe-usage
    shortDesc: Another name for usage
    command: kubectl-quota describe-usage
    flags: [*output, *snapshot]
  - name: whatif
    shortDesc: Say whether a manifest fits
    command: kubectl-quota whatif
    flags:
      - &filename {name: filename, shorthand: f, desc: "A file, directory or URL, or - for stdin"}
      - *output
      - *snapshot
  - name: explain
    shortDesc: Say why something was refused, and what to change
    command: kubectl-quota explain
    flags: [*output, *snapshot]
  - name: suggest
    shortDesc: Print a ResourceQuota sized for a manifest, or for the live namespace
    command: kubectl-quota suggest
    flags: [*filename, *snapshot]
  - name: rightsize
    shortDesc: Size requests and limits from measured use
    command: kubectl-quota rightsize
    flags: [*output, *snapshot]
  - name: capacity
    shortDesc: Compare what the quotas promise with what the nodes can allocate
    command: kubectl-quota capacity
    flags: [*output, *snapshot]
  - name: exporter
    shortDesc: Serve usage as Prometheus gauges
    command: kubectl-quota exporter
    flags: [*snapshot]
  - name: snapshot
    shortDesc: Save what the other commands read
    command: kubectl-quota snapshot
    flags: [*output]
