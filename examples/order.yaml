# Reserves stock, waits for the payment or for 30 minutes, and ends in exactly one shipment or one release.
document: {dsl: 1.0.3, namespace: shop, name: order, version: 1.0.0}
input:
  schema:
    document: {type: object, required: [id]}
do:
  - reserve:
      run:
        shell:
          # Stands for a call to the warehouse, which can recognise a repeated call by FLYBALL_CALL_ID.
          command: mkdir -p out && echo "$1 $FLYBALL_CALL_ID" >> out/reservations.txt
          arguments: ['${ .id }']
      output: {as: $input}
  - awaitPayment:
      fork:
        compete: true
        branches:
          - paid:
              listen:
                to:
                  one:
                    with: {type: shop.paid}
                    correlate:
                      order: {from: .data.order, expect: '${ .id }'}
              output: {as: '{order: $input.id, outcome: "shipped"}'}
          - late:
              wait: ${ .patience // "PT30M" }
              output: {as: '{order: .id, outcome: "released"}'}
  - announce:
      emit:
        event:
          with:
            type: ${ "shop." + .outcome }
            data: {order: '${ .order }'}
      output: {as: $input}
