document: {dsl: 1.0.3, namespace: stored, name: listen-foreach, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - hear:
      listen: {to: {any: [with: {type: parcel}], until: length == 3}}
      foreach:
        at: at
        do:
          - weigh: {listen: {to: {one: {with: {type: weighed}}}}}
          - label: {set: '${ [$at, $item, .[0]] }'}
