package example;

import io.fission.Context;
import io.fission.Function;
import java.util.Map;
import org.springframework.core.SpringVersion;
import org.springframework.http.HttpStatus;
import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;

public class Versions implements Function {
  @Override
  public ResponseEntity<?> call(RequestEntity request, Context context) {
    String note = request.getHeaders().getFirst("X-Note");
    return new ResponseEntity<>(
        Map.of("spring", SpringVersion.getVersion(), "note", note), HttpStatus.ACCEPTED);
  }
}
