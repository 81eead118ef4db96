import io.fission.Context;
import io.fission.Function;
import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;

public class Hello implements Function {
  @Override
  public ResponseEntity<?> call(RequestEntity request, Context context) {
    return ResponseEntity.ok("hello " + request.getHeaders().getFirst("X-Name"));
  }
}
