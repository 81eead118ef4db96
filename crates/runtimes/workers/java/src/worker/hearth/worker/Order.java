package hearth.worker;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import hearth.worker.frames.Failure;
import hearth.worker.frames.Handler;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** What a LOAD asks for. */
record Order(String convention, Path code, String entrypoint, Map<String, String> env) {
  private static final JsonFactory JSON = new JsonFactory();

  static Order parse(byte[] payload) throws IOException {
    Map<String, String> fields = new HashMap<>();
    Map<String, String> env = new HashMap<>();
    try (JsonParser parser = JSON.createParser(payload)) {
      for (JsonToken token; (token = parser.nextToken()) != null; ) {
        if (token == JsonToken.VALUE_STRING) {
          boolean isOutermost = parser.getParsingContext().getParent().inRoot();
          (isOutermost ? fields : env).put(parser.currentName(), parser.getText());
        }
      }
    }
    return new Order(
        fields.get("convention"), Path.of(fields.get("code")), fields.get("entrypoint"), env);
  }

  Handler load(Convention own) throws Exception {
    if (!own.name().equals(convention)) {
      throw new Failure("this worker runs " + own.name() + " functions, not " + convention);
    }
    Variables.set(env);
    return own.load(code, entrypoint);
  }
}
