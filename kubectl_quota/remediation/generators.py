"""The generators of candidates for each type of finding. Each yields its alternatives, smallest change first."""

from kubectl_quota.remediation import (
    container_resources,
    limit_range,
    objects,
    replicas,
    rollback,
    shrink,
    volume_claims,
)

WORKLOAD_DEFICIT_GENERATORS = (
    rollback.generate_rollback_candidates,
    replicas.generate_scale_candidates,
    replicas.generate_strategy_candidates,
    shrink.generate_shrink_candidates,
)
WORKLOAD_VIOLATION_GENERATORS = (
    rollback.generate_rollback_candidates,
    container_resources.generate_correction_candidates,
    container_resources.generate_deployer_candidates,
    volume_claims.generate_template_bound_candidates,
    limit_range.generate_default_candidates,
    limit_range.generate_bound_candidates,
)
OBJECT_VIOLATION_GENERATORS = (volume_claims.generate_claim_bound_candidates,)
# These receive all the errors of their type, and their fixes may span several objects.
RELEASE_DEFICIT_GENERATORS = (
    shrink.generate_release_shrink_candidates,
    volume_claims.generate_claim_shrink_candidates,
    objects.generate_node_port_candidates,
    objects.generate_history_candidates,
)
RELEASE_VIOLATION_GENERATORS = (container_resources.generate_release_correction_candidates,)
