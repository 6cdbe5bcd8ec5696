import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.apache.camel.AggregationStrategy;
import org.apache.camel.Exchange;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jackson.JacksonDataFormat;
import org.apache.camel.impl.DefaultCamelContext;

/**
 * {@code Orders ORDERS OUTPUT}: the orders job in Camel. As its manual advises for big files, the split streams, takes
 * groups of lines and is parallel, and the file is appended to once for each group. So order is not kept.
 */
public final class Orders extends RouteBuilder {
  private static final int GROUP_LINES = 1000;

  @JsonIgnoreProperties(ignoreUnknown = true)
  public record Order(long id, String status, Customer customer, List<Item> items) {}

  @JsonIgnoreProperties(ignoreUnknown = true)
  public record Customer(long id, String country) {}

  @JsonIgnoreProperties(ignoreUnknown = true)
  public record Item(long qty, long price) {}

  public record Priced(long id, long customer, String country, long total) {}

  private final Path input;
  private final Path output;
  private final CountDownLatch done = new CountDownLatch(1);

  private Orders(Path input, Path output) {
    this.input = input;
    this.output = output;
  }

  @Override
  public void configure() {
    JacksonDataFormat json = new JacksonDataFormat(Order.class);
    fromF("file:%s?fileName=%s&noop=true&initialDelay=0&charset=utf-8", input.getParent(), input.getFileName())
        .onCompletion().process(exchange -> done.countDown()).end()
        .split(body().tokenize("\n", GROUP_LINES, false)).streaming().parallelProcessing()
          .to("direct:group")
        .end();

    from("direct:group")
        .split(body().tokenize("\n"), new Lines())
          .unmarshal(json)
          .filter(exchange -> !exchange.getIn().getBody(Order.class).status().equals("cancelled"))
            .transform().body(Order.class, Orders::price)
            .marshal(json)
          .end()
        .end()
        .convertBodyTo(String.class)
        .toF("file:%s?fileName=%s&fileExist=Append&charset=utf-8", output.getParent(), output.getFileName());
  }

  private static Priced price(Order order) {
    long total = order.items().stream().mapToLong(item -> item.qty() * item.price()).sum();
    return new Priced(order.id(), order.customer().id(), order.customer().country(), total);
  }

  /** Joins the lines of the orders that the filter has let through. */
  private static final class Lines implements AggregationStrategy {
    @Override
    public Exchange aggregate(Exchange joined, Exchange next) {
      StringBuilder text = joined == null ? new StringBuilder() : joined.getIn().getBody(StringBuilder.class);
      if (!(next.getIn().getBody() instanceof Order)) {
        text.append(next.getIn().getBody(String.class)).append('\n');
      }
      Exchange result = joined == null ? next : joined;
      result.getIn().setBody(text);
      return result;
    }
  }

  public static void main(String[] arguments) throws Exception {
    Orders route = new Orders(Path.of(arguments[0]), Path.of(arguments[1]));
    try (DefaultCamelContext context = new DefaultCamelContext()) {
      context.setStreamCaching(false);
      context.addRoutes(route);
      context.start();
      route.done.await();
    }
  }
}
