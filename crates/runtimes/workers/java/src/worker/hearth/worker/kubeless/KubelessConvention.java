package hearth.worker.kubeless;

import hearth.worker.Convention;
import hearth.worker.frames.Failure;
import hearth.worker.frames.Handler;
import hearth.worker.loading.FunctionLoader;
import hearth.worker.loading.Instances;
import io.kubeless.Context;
import io.kubeless.Event;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.List;

/** Loads a handler of Kubeless's runtimes java, jvm and vertx. */
public final class KubelessConvention implements Convention {
  @Override
  public String name() {
    return "kubeless";
  }

  @Override
  public String idHeader() {
    return "x-request-id";
  }

  @Override
  public Handler load(Path code, String entrypoint) throws Exception {
    int dot = entrypoint.lastIndexOf('.');
    if (dot < 0) {
      throw new Failure("the handler must be Class.method, not " + entrypoint);
    }
    FunctionLoader loader = new FunctionLoader(code, List.of());
    Thread.currentThread().setContextClassLoader(loader);
    String name = className(loader, entrypoint.substring(0, dot));
    try {
      Class<?> type = loader.loadClass(name);
      Method method = method(type, entrypoint.substring(dot + 1), loader);
      return new KubelessHandler(loader, Instances.of(type), method);
    } catch (ReflectiveOperationException | LinkageError error) {
      throw Failure.of(error, name);
    }
  }

  /** The runtimes java and vertx look in io.kubeless, and jvm writes a package's dots as "_". */
  private static String className(FunctionLoader loader, String module)
      throws IOException, Failure {
    String inKubeless = "io.kubeless." + module.substring(module.lastIndexOf('/') + 1);
    String qualified = module.replace('_', '.').replace('/', '.');
    for (String name : List.of(inKubeless, qualified)) {
      if (loader.hasClass(name)) {
        return name;
      }
    }
    List<String> handlers = loader.classesThatName(Event.class);
    String offer =
        handlers.isEmpty() ? "" : "; those that take an Event are " + String.join(", ", handlers);
    throw new Failure("the code has no class " + inKubeless + " or " + qualified + offer);
  }

  /** A jar for the runtime jvm brings an Event and a Context of its own. */
  private static Method method(Class<?> type, String name, ClassLoader loader)
      throws ClassNotFoundException, Failure {
    try {
      Method method =
          type.getMethod(
              name,
              loader.loadClass(Event.class.getName()),
              loader.loadClass(Context.class.getName()));
      method.setAccessible(true);
      return method;
    } catch (NoSuchMethodException absent) {
      throw new Failure(
          "%s has no public method %s(io.kubeless.Event, io.kubeless.Context)"
              .formatted(type.getName(), name));
    }
  }

  @Override
  public Sample sample() {
    return new Sample(
        "sample_KubelessSample.handle",
        List.of(
            new Request("GET\n/?name=a\nhost\nlocalhost", ""),
            new Request("POST\n/\nevent-id\n1\nevent-type\ntext/plain", "é"),
            new Request("GET\n/healthz", "")));
  }
}
