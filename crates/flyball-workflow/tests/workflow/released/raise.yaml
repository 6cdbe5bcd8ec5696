document: {dsl: 1.0.3, namespace: released, name: raise, version: 1.0.0}
do:
  - fail: {if: $ENV.REPAIRED == null, raise: {error: {type: broken, status: 500}}}
  - report: {set: {repaired: true}}
