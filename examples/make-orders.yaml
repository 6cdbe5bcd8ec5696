# Makes up any number of orders, the same ones on every run.
flow: make-orders
params:
  count: 1000000
  output: out/orders.jsonl
steps:
  - generate: ${ $params.count }
  - map: |
      def mix: (. * . + 40503 * . + 12345) % 2147483647;
      (. + 1) as $id
      | def roll($salt; $sides): $id * 97 + $salt | mix | mix | mix | . % $sides;
        def choose($salt; $choices): $choices[roll($salt; $choices | length)];
        roll(1; 50000) as $buyer
      | {
          id: $id,
          placed: (1767225600 + $id | todate),
          status: choose(2; ["new", "new", "new", "new", "new", "new", "paid", "paid", "shipped", "cancelled"]),
          currency: "EUR",
          customer: {
            id: $buyer,
            name: ["Hafen Köln AG", "Dry Goods Ltd", "Açores Pescas", "Ørsund Stål", "大阪商会", "Red Haulage"][$buyer % 6],
            email: "buyer\($buyer)@example.com",
            country: ["DE", "GB", "PT", "DK", "JP", "US", "FR", "IN"][$buyer % 8]
          },
          items: [
            range(1 + roll(3; 4)) as $line
            | {sku: "SKU-\(10000 + roll(10 + $line; 90000))", qty: (1 + roll(20 + $line; 9)), price: (99 + roll(30 + $line; 49900))}
          ],
          note: choose(4; ["", "deliver before noon", "use the gate marked \"trade\"", "keep dry\ndo not stack"])
        }
  - write_file: ${ $params.output }
