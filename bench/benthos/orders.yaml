# The orders job. As Benthos's guide to performance advises, input is batched, the pipeline has a thread for each core, and
# a batch is written in one piece. So order is not kept.
http: {enabled: false}
logger: {level: error}
input:
  batched:
    child:
      file:
        paths: ['${INPUT}']
        scanner: {lines: {}}
    policy: {count: 1000, period: 100ms}
pipeline:
  threads: -1
  processors:
    - mapping: |
        root = if this.status == "cancelled" { deleted() } else {
          {
            "id": this.id,
            "customer": this.customer.id,
            "country": this.customer.country,
            "total": this.items.map_each(item -> item.qty * item.price).sum()
          }
        }
    - archive: {format: lines}
output:
  file: {path: '${OUTPUT}', codec: lines}
