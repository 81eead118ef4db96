package io.fission;

import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;

/** A Fission function. As in Fission's own interface, the type parameters stand for nothing. */
@SuppressWarnings("rawtypes")
public interface Function<A, B> {
  ResponseEntity call(RequestEntity request, Context context);
}
