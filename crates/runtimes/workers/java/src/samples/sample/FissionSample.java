package sample;

import io.fission.Context;
import io.fission.Function;
import java.util.List;
import java.util.Map;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;

/** Rehearsed in a pooled worker. */
@SuppressWarnings("rawtypes")
public final class FissionSample implements Function {
  /** Jackson inspects a class the first time that it meets one. */
  public static final class Bean {
    public final List<Object> values = List.of(1, 2L, 0.5, true, Map.of("a", "b"));

    public String getName() {
      return "bean";
    }
  }

  @Override
  public ResponseEntity<?> call(RequestEntity request, Context context) {
    if (request.getMethod() == HttpMethod.GET) {
      String name = request.getHeaders().getFirst("Host") + request.getUrl().getQuery();
      return ResponseEntity.ok(Idioms.use(name));
    }
    if (request.getBody() instanceof Map<?, ?> fields) {
      return ResponseEntity.status(HttpStatus.CREATED).body(List.of(fields, new Bean()));
    }
    HttpHeaders headers = new HttpHeaders();
    headers.setContentType(MediaType.TEXT_PLAIN);
    return new ResponseEntity<>(request.getBody(), headers, HttpStatus.valueOf(200));
  }
}
