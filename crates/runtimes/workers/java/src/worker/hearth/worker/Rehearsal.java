package hearth.worker;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import hearth.worker.frames.Connection;
import hearth.worker.frames.Frame;
import hearth.worker.frames.Kind;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;

/** Loads and calls a sample, so that a real function finds the worker loaded and compiled. */
final class Rehearsal {
  /** Enough for reflection to have settled, and for the loading of a class to be compiled. */
  private static final int ROUNDS = 20;

  private Rehearsal() {}

  static void run(Convention convention, Path samples) throws IOException, InterruptedException {
    for (int round = 0; round < ROUNDS; round++) {
      Path code = samples.resolve(round % 2 == 0 ? "samples.jar" : "samples");
      ByteArrayOutputStream answers = new ByteArrayOutputStream();
      Connection connection = new Connection(script(convention, code), answers, () -> true);
      connection.serve(order -> Order.parse(order).load(convention));
      connection.awaitIdle();
      check(new ByteArrayInputStream(answers.toByteArray()));
    }
    Thread.currentThread().setContextClassLoader(Rehearsal.class.getClassLoader());
    // Unloads the samples, and spares the first requests a collection.
    System.gc();
  }

  private static InputStream script(Convention convention, Path code) throws IOException {
    ByteArrayOutputStream frames = new ByteArrayOutputStream();
    frames.write(Frame.of(Kind.LOAD, 0, order(convention, code)).encode());
    int id = 0;
    for (Convention.Request request : convention.sample().requests()) {
      byte[] payload = (request.head() + request.body()).getBytes(UTF_8);
      frames.write(
          new Frame(Kind.REQUEST, ++id, false, 0, request.head().length(), 0, payload).encode());
    }
    return new ByteArrayInputStream(frames.toByteArray());
  }

  private static byte[] order(Convention convention, Path code) throws IOException {
    ByteArrayOutputStream order = new ByteArrayOutputStream();
    try (JsonGenerator json = new JsonFactory().createGenerator(order)) {
      json.writeStartObject();
      json.writeStringField("convention", convention.name());
      json.writeStringField("code", code.toString());
      json.writeStringField("entrypoint", convention.sample().entrypoint());
      json.writeObjectFieldStart("env");
      // The value that it has already, so that nothing of the rehearsal shows later.
      json.writeStringField("PATH", System.getenv("PATH"));
    }
    return order.toByteArray();
  }

  private static void check(InputStream answers) throws IOException {
    for (Frame frame; (frame = Frame.read(answers)) != null; ) {
      if (frame.kind() == Kind.FAILED || frame.status() >= 400) {
        throw new IllegalStateException("the sample failed: " + new String(frame.payload(), UTF_8));
      }
    }
  }
}
