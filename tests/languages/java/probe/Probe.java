package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fission.Context;
import io.fission.Function;
import java.io.IOException;
import java.time.LocalDate;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import org.slf4j.LoggerFactory;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.ClassPathResource;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;
import org.springframework.web.server.ResponseStatusException;

/** Does what the path's first segment says. */
public class Probe implements Function {
  public record Order(String item, LocalDate day, Optional<String> note) {}

  private final CountDownLatch callers = new CountDownLatch(10);

  @Override
  public ResponseEntity<?> call(RequestEntity request, Context context) {
    Order order = new Order("tea", LocalDate.of(2020, 1, 2), Optional.of("hot"));
    Object body = request.getBody();
    return switch (request.getUrl().getPath().split("/")[1]) {
      case "body" -> ResponseEntity.ok(describe(body));
      case "url" -> ResponseEntity.ok(request.getUrl().toString());
      case "text" -> ResponseEntity.ok("é");
      case "latin" ->
          ResponseEntity.ok().header("Content-Type", "text/csv;charset=ISO-8859-1").body("é");
      case "bytes" -> ResponseEntity.ok(new byte[] {1, 2});
      case "order" -> ResponseEntity.ok(order);
      case "order-as-png" -> ResponseEntity.ok().contentType(MediaType.IMAGE_PNG).body(order);
      case "stream" -> ResponseEntity.ok(new ByteArrayResource(new byte[100_000]));
      case "resource" -> ResponseEntity.ok(new ClassPathResource("note.txt"));
      case "split-header" -> ResponseEntity.ok().header("X-Note", "a\nSet-Cookie\nb").build();
      case "gone" -> throw new ResponseStatusException(HttpStatus.GONE, "sold out");
      case "parse" -> ResponseEntity.ok(Integer.parseInt("tea"));
      case "child" -> ResponseEntity.ok(run("echo \"$MOTTO\"; ls /proc/$$/fd; true"));
      case "churn" -> ResponseEntity.ok(churn());
      case "meet" -> ResponseEntity.ok(meet());
      case "log" -> {
        LoggerFactory.getLogger(Probe.class).info("through SLF4J");
        yield null;
      }
      default -> ResponseEntity.notFound().build();
    };
  }

  private static String describe(Object body) {
    if (body instanceof byte[] bytes) {
      return "byte[] " + new String(bytes, UTF_8);
    }
    return body == null ? "null" : body.getClass().getSimpleName() + " " + body;
  }

  private static byte[] run(String script) {
    try {
      return new ProcessBuilder("sh", "-c", script).start().getInputStream().readAllBytes();
    } catch (IOException error) {
      throw new IllegalStateException(error);
    }
  }

  /** Makes 1 GB of garbage that lives long enough to grow old. Returns the largest heap, in MB. */
  private static long churn() {
    byte[][] alive = new byte[200][];
    long largest = 0;
    for (int count = 0; count < 10_000; count++) {
      alive[count % alive.length] = new byte[100_000];
      largest = Math.max(largest, Runtime.getRuntime().totalMemory());
    }
    return largest / 1_000_000;
  }

  private String meet() {
    callers.countDown();
    try {
      callers.await();
      return "met";
    } catch (InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }
}
