# Copy into $XDG_CONFIG_HOME/k9s/plugins/. The names reach the shell as arguments, never as part of its script.
plugins:
  quota-usage:
    shortCut: Shift-Q
    description: Quota usage
    scopes: [namespaces]
    command: sh
    background: false
    args: [-c, &paged 'kubectl quota "$@" 2>&1 | less -K', sh, usage, -n, $NAME, --context, $CONTEXT]
  quota-explain:
    shortCut: Shift-Q
    description: Explain quota
    scopes: [deployments, statefulsets, daemonsets, replicasets, jobs, cronjobs]
    command: sh
    background: false
    args: [-c, *paged, sh, explain, $RESOURCE_NAME/$NAME, -n, $NAMESPACE, --context, $CONTEXT]
