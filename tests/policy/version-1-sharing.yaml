# The keys for sharing a device, away from their defaults. Later releases must read this file as it
# stands: never edit it.
version: 1
tenants:
  - name: search
    weight: 4
    memory_quota: 1.5GiB
    max_queued: 1000
    priority: high
  - name: "Zoë's <reports>"
sharing:
  tenant: search
  priority: low
  preempt: always
  slice: 2ms
  busy_threshold: 62.5%
  load_interval: 250ms
  max_rest: 2s
  least_share: 10%
  ledger:
    name: render-farm
    group: video
keep_warm:
  devices: ["cuda:1"]
  memory: 64MiB
  interval: 5s
