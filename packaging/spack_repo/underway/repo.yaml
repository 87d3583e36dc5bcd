repo:
  namespace: underway
  api: v2.0
