document: {dsl: 1.0.3, namespace: stored, name: long-wait, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - race:
      fork:
        compete: true
        branches:
          - century: {do: [pause: {wait: {days: 36500}}, end: {set: {winner: timer}}]}
          - woken: {do: [hear: {listen: {to: {one: {with: {type: wake}}}}}, end: {set: {winner: event}}]}
