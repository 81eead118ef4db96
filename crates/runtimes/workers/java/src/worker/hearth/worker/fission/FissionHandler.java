package hearth.worker.fission;

import hearth.worker.frames.Exchange;
import hearth.worker.frames.Failure;
import hearth.worker.frames.Handler;
import hearth.worker.frames.Refusal;
import hearth.worker.frames.Reply;
import java.net.URI;

/** Answers a request as Fission's server does. */
final class FissionHandler implements Handler {
  private final ClassLoader loader;
  private final Caller caller;
  private final Object function;
  private final Replies replies;

  FissionHandler(ClassLoader loader, Caller caller, Object function) {
    this.loader = loader;
    this.caller = caller;
    this.function = function;
    replies = new Replies(loader);
  }

  @Override
  public Reply answer(Exchange exchange) throws InterruptedException, Refusal, Failure {
    Thread thread = Thread.currentThread();
    // The worker's Jackson must not find the function's XML parser.
    thread.setContextClassLoader(FissionHandler.class.getClassLoader());
    Object body = RequestBodies.convert(exchange.readBody(), exchange.header("content-type"));
    URI uri = Uris.of(exchange.header("host"), exchange.target());
    thread.setContextClassLoader(loader);
    try {
      Caller.Result result =
          caller.call(function, exchange.method(), uri, exchange.headers(), body);
      return replies.convert(result, exchange.header("accept"));
    } catch (Throwable error) {
      throw Failure.of(error, function.getClass().getName());
    }
  }
}
