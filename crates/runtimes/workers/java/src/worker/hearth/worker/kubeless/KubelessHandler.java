package hearth.worker.kubeless;

import static java.nio.charset.StandardCharsets.UTF_8;

import hearth.worker.frames.Exchange;
import hearth.worker.frames.Failure;
import hearth.worker.frames.Handler;
import hearth.worker.frames.Refusal;
import hearth.worker.frames.Reply;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.util.List;

/** Answers a request as Kubeless's servers do. */
final class KubelessHandler implements Handler {
  private final ClassLoader loader;
  private final Object instance;
  private final Method method;
  private final Constructor<?> newEvent;
  private final Constructor<?> newContext;
  private final Metrics metrics = new Metrics();

  private final String timeout = System.getenv("FUNC_TIMEOUT");
  private final String runtime = System.getenv("FUNC_RUNTIME");
  private final String memoryLimit = System.getenv("FUNC_MEMORY_LIMIT");
  private final String absentHeader = runtime != null && runtime.startsWith("vertx") ? null : "";

  KubelessHandler(ClassLoader loader, Object instance, Method method) throws NoSuchMethodException {
    this.loader = loader;
    this.instance = instance;
    this.method = method;
    Class<?> text = String.class;
    newEvent = method.getParameterTypes()[0].getConstructor(text, text, text, text, text);
    newContext = method.getParameterTypes()[1].getConstructor(text, text, text, text);
  }

  @Override
  public Reply answer(Exchange exchange) throws InterruptedException, Refusal, Failure {
    return switch (exchange.target().split("\\?", 2)[0]) {
      case "/healthz" -> Reply.text(200, "OK");
      case "/metrics" -> metrics.reply();
      default -> call(exchange, new String(exchange.readBody(), UTF_8));
    };
  }

  private Reply call(Exchange exchange, String data) throws Failure {
    Thread.currentThread().setContextClassLoader(loader);
    long started = System.nanoTime();
    try {
      Object event =
          newEvent.newInstance(
              data,
              header(exchange, "event-id"),
              header(exchange, "event-type"),
              header(exchange, "event-time"),
              header(exchange, "event-namespace"));
      Object context = newContext.newInstance(method.getName(), timeout, runtime, memoryLimit);
      return Reply.of(200, List.of(), textOf(method.invoke(instance, event, context)));
    } catch (ReflectiveOperationException | Failure error) {
      metrics.countFailure();
      throw Failure.of(error, instance.getClass().getName());
    } finally {
      metrics.countCall(System.nanoTime() - started);
    }
  }

  private String header(Exchange exchange, String name) {
    String value = exchange.header(name);
    return value != null ? value : absentHeader;
  }

  private byte[] textOf(Object result) throws Failure {
    if (result instanceof String text) {
      return text.getBytes(UTF_8);
    }
    String what = result == null ? "null" : "a " + result.getClass().getName();
    throw new Failure(
        "%s.%s returned %s; it must return a String"
            .formatted(instance.getClass().getName(), method.getName(), what));
  }
}
