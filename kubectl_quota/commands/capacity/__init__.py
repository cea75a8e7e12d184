"""`capacity`: what the quotas promise, compared with what the nodes can allocate."""
