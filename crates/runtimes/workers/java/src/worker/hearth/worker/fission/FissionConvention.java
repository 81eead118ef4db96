package hearth.worker.fission;

import hearth.worker.Convention;
import hearth.worker.frames.Failure;
import hearth.worker.frames.Handler;
import hearth.worker.loading.FunctionLoader;
import hearth.worker.loading.Instances;
import hearth.worker.loading.Library;
import io.fission.Function;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Loads a class that implements {@code io.fission.Function}. */
public final class FissionConvention implements Convention {
  private static final Library SPRING =
      new Library(
          List.of("org/springframework/http/RequestEntity.class"),
          List.of("org/springframework/", "META-INF/spring"),
          List.of("io/fission/Function.class", "hearth/worker/fission/SpringCaller"));

  /** The worker's, even if the function brings a copy. */
  private static final Library INTERFACE =
      new Library(
          List.of(), List.of("io/fission/Function.class", "io/fission/Context.class"), List.of());

  private static final Library JACKSON =
      new Library(
          List.of("com/fasterxml/jackson/databind/ObjectMapper.class"),
          List.of("com/fasterxml/jackson/"),
          List.of(
              "hearth/worker/fission/JacksonCodec",
              // RestTemplate and its converters, but not the entities.
              "org/springframework/http/client/",
              "org/springframework/http/codec/",
              "org/springframework/http/converter/",
              "org/springframework/http/server/",
              "org/springframework/web/"));

  /** An API that comes with no logger would write nothing. */
  private static final Library SLF4J =
      new Library(
          List.of(
              "META-INF/services/org.slf4j.spi.SLF4JServiceProvider",
              "org/slf4j/impl/StaticLoggerBinder.class"),
          List.of("org/slf4j/"),
          List.of());

  @Override
  public String name() {
    return "fission";
  }

  @Override
  public String idHeader() {
    return "x-fission-request-id";
  }

  @Override
  public Handler load(Path code, String entrypoint) throws Exception {
    FunctionLoader loader = new FunctionLoader(code, List.of(INTERFACE, SPRING, JACKSON, SLF4J));
    if (!loader.bringsOwn(SPRING)) {
      loader.rewriteWith(Spring5Calls::update);
    }
    Thread.currentThread().setContextClassLoader(loader);
    String name = entrypoint.isEmpty() ? onlyFunction(loader) : entrypoint;
    if (!loader.hasClass(name)) {
      throw new Failure("the code has no class " + name + offer(loader));
    }
    try {
      Class<?> type = loader.loadClass(name);
      if (!isFunction(type, loader)) {
        throw new Failure(name + " does not implement io.fission.Function" + offer(loader));
      }
      Caller caller = (Caller) Instances.of(loader.loadClass(SpringCaller.class.getName()));
      return new FissionHandler(loader, caller, Instances.of(type));
    } catch (ReflectiveOperationException | LinkageError error) {
      throw Failure.of(error, name);
    }
  }

  private static String onlyFunction(FunctionLoader loader) throws IOException, Failure {
    List<String> functions = functions(loader);
    if (functions.size() != 1) {
      throw new Failure("the entrypoint must name the function's class" + offer(loader));
    }
    return functions.get(0);
  }

  private static String offer(FunctionLoader loader) throws IOException {
    List<String> functions = functions(loader);
    return functions.isEmpty()
        ? "; nothing in the code implements io.fission.Function" + loader.adviceOnSource()
        : "; the code's functions are " + String.join(", ", functions);
  }

  private static List<String> functions(FunctionLoader loader) throws IOException {
    List<String> functions = new ArrayList<>();
    for (String name : loader.classesThatName(Function.class)) {
      try {
        Class<?> type = loader.loadClass(name);
        if (isFunction(type, loader) && !Modifier.isAbstract(type.getModifiers())) {
          functions.add(name);
        }
      } catch (ClassNotFoundException | LinkageError error) {
        System.err.println("hearth: the class " + name + " cannot be loaded: " + error);
      }
    }
    return functions;
  }

  private static boolean isFunction(Class<?> type, ClassLoader loader)
      throws ClassNotFoundException {
    return loader.loadClass(Function.class.getName()).isAssignableFrom(type);
  }

  @Override
  public Sample sample() {
    String host = "\nhost\nlocalhost:8888";
    String post = "POST\n/" + host + "\naccept\n*/*\ncontent-type\n";
    return new Sample(
        "sample.FissionSample",
        List.of(
            new Request("GET\n/hello?name=a%20b" + host, ""),
            new Request("GET\n/" + host + "\naccept\ntext/html,application/json;q=0.9,*/*", ""),
            new Request(post + "application/json", "{\"a\":[1,2.5,true,null],\"b\":{\"c\":\"é\"}}"),
            new Request(post + "text/plain; charset=utf-8", "text"),
            new Request(post + "application/octet-stream", "bytes")));
  }
}
