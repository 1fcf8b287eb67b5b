name: audited
profile: audited
flags:
  send_anonymous_usage_stats: false
