"""What the API server does to an object: defaults, LimitRanges, usage, scopes and quotas."""
