import io.fission.Context;
import io.fission.Function;
import java.net.URI;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Optional;
import java.util.stream.Stream;
import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;

public class Hello implements Function {
  @Override
  public ResponseEntity<?> call(RequestEntity request, Context context) {
    String name = parameter(request.getUrl(), "name").orElse("world");
    System.out.println("greeting " + name);
    return ResponseEntity.ok()
        .header("Content-Type", "text/plain; charset=utf-8")
        .body("Hello, " + name + "!\n");
  }

  private static Optional<String> parameter(URI url, String key) {
    return Stream.ofNullable(url.getRawQuery())
        .flatMap(query -> Stream.of(query.split("&")))
        .filter(pair -> pair.startsWith(key + "="))
        .map(pair -> URLDecoder.decode(pair.substring(key.length() + 1), StandardCharsets.UTF_8))
        .findFirst();
  }
}
