package example;

import io.fission.Context;
import io.fission.Function;
import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;

public class Faulty implements Function {
  static final int PORT = Integer.parseInt("eighty");

  @Override
  public ResponseEntity<?> call(RequestEntity request, Context context) {
    return ResponseEntity.ok(PORT);
  }
}
