package hearth.worker.fission;

import hearth.worker.frames.Header;
import io.fission.Function;
import java.lang.reflect.Method;
import java.net.URI;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.springframework.core.io.Resource;
import org.springframework.http.HttpMethod;
import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;
import org.springframework.util.CollectionUtils;
import org.springframework.util.LinkedCaseInsensitiveMap;
import org.springframework.util.MultiValueMap;

/** Linked to whichever Spring the function has, so it uses only what versions 5 to 7 all have. */
final class SpringCaller implements Caller {
  private static final String STATUS_EXCEPTION =
      "org.springframework.web.server.ResponseStatusException";

  /** Its return type depends on the version. */
  private final Method statusOfEntity = ResponseEntity.class.getMethod("getStatusCode");

  private final Method numberOfStatus = statusOfEntity.getReturnType().getMethod("value");

  SpringCaller() throws NoSuchMethodException {}

  @Override
  public Result call(Object function, String method, URI uri, List<Header> headers, Object body)
      throws Exception {
    RequestEntity<?> request =
        new RequestEntity<>(body, byName(headers), HttpMethod.valueOf(method), uri);
    ResponseEntity<?> entity;
    try {
      entity = ((Function<?, ?>) function).call(request, null);
    } catch (RuntimeException error) {
      return answerTo(error);
    }
    if (entity == null) {
      return new Result(200, List.of(), null);
    }
    List<Header> replied = new ArrayList<>();
    entity
        .getHeaders()
        .forEach(
            (name, values) -> {
              for (String value : values) {
                if (value != null) {
                  replied.add(new Header(name, value));
                }
              }
            });
    Object content = entity.getBody();
    return new Result(
        (int) numberOfStatus.invoke(statusOfEntity.invoke(entity)),
        replied,
        content instanceof Resource resource ? resource.getInputStream() : content);
  }

  private static MultiValueMap<String, String> byName(List<Header> headers) {
    MultiValueMap<String, String> map =
        CollectionUtils.toMultiValueMap(new LinkedCaseInsensitiveMap<>(Locale.ROOT));
    for (Header header : headers) {
      map.add(header.name(), header.value());
    }
    return map;
  }

  /** Throws anything but a ResponseStatusException, of which a function may have its own class. */
  private Result answerTo(RuntimeException error) throws ReflectiveOperationException {
    Class<?> type = error.getClass();
    while (type != null && !type.getName().equals(STATUS_EXCEPTION)) {
      type = type.getSuperclass();
    }
    if (type == null) {
      throw error;
    }
    Method getter =
        type.getMethod(numberOfStatus.getDeclaringClass().isEnum() ? "getStatus" : "getStatusCode");
    int status = (int) numberOfStatus.invoke(getter.invoke(error));
    Map<String, Object> body = new LinkedHashMap<>();
    body.put("status", status);
    body.put("message", type.getMethod("getReason").invoke(error));
    return new Result(status, List.of(new Header("Content-Type", "application/json")), body);
  }
}
