package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import greeting.Greeting;
import io.fission.Context;
import io.fission.Function;
import java.io.IOException;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;
import org.springframework.web.util.UriComponentsBuilder;

public class Subject implements Function {
  @Override
  public ResponseEntity<?> call(RequestEntity request, Context context) {
    String note = request.getHeaders().getFirst("X-Note");
    String action = request.getHeaders().getFirst("event-type");
    try {
      return switch (action) {
        case "header" -> ResponseEntity.ok().header("X-Reply", note).body(note);
        case "status" -> ResponseEntity.status(418).body("teapot");
        default -> ResponseEntity.ok(answer(action, request));
      };
    } catch (IOException | InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }

  private static Object answer(String action, RequestEntity<?> request)
      throws IOException, InterruptedException {
    Object body = request.getBody();
    return switch (action) {
      case "echo" -> body;
      case "greet" -> "Grüße, " + body + " ✓";
      case "json" -> sum((Map<?, ?>) body);
      case "method" -> request.getMethod().name();
      case "query" -> {
        var query = UriComponentsBuilder.fromUri(request.getUrl()).build().getQueryParams();
        yield URLDecoder.decode(query.getFirst("q"), UTF_8);
      }
      case "path" -> request.getHeaders().getFirst("X-Fission-Params-Id");
      case "throw" -> throw new IllegalStateException("thrown on purpose");
      case "hang" -> {
        Thread.sleep(3_600_000);
        yield "woken";
      }
      case "log" -> {
        System.out.println("out " + body);
        System.err.println("err " + body);
        yield "logged";
      }
      case "file" -> Files.readString(Path.of((String) body));
      case "variable" -> System.getenv((String) body);
      case "sibling" -> Sibling.text();
      case "dependency" -> Greeting.text();
      default -> throw new IllegalArgumentException(action);
    };
  }

  private static Map<String, Object> sum(Map<?, ?> fields) {
    int sum = ((List<?>) fields.get("numbers")).stream().mapToInt(number -> (int) number).sum();
    return Map.of("name", fields.get("name"), "sum", sum);
  }
}
