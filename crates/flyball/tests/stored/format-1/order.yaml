document: {dsl: 1.0.3, namespace: shop, name: order, version: 1.0.0}
do:
  - remember:
      set: {order: '${ .order }'}
      export: {as: '${ . }'}
  - parcels:
      for: {each: parcel, in: '${ [1, 2] }'}
      do:
        - both:
            fork:
              branches:
                - label: {set: {parcel: '${ $parcel }'}}
                - guarded:
                    try:
                      - scan:
                          listen:
                            to: {one: {with: {type: scanned}, correlate: {order: {from: .data.order, expect: '${ $context.order }'}}}}
                    catch: {do: [{lost: {set: {lost: true}}}]}
            export: {as: '${ $context | .scans += [$output] }'}
  - finish: {set: '${ $context }'}
