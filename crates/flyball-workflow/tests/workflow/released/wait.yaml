document: {dsl: 1.0.3, namespace: released, name: wait, version: 1.0.0}
do:
  - prepare: {set: {total: 1.50}, export: {as: '{seen: .total}'}}
  - unused: {if: 'false', set: {total: 0}}
  - pause:
      input: {from: '{total, doubled: (.total * 2)}'}
      wait: PT1H
      timeout: {after: PT2H}
      output: {as: '[.doubled, $context.seen]'}
