package hearth.worker.frames;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** The worker's side of the protocol. One thread reads, and each request runs on another. */
public final class Connection {
  /** As in Fission's server. Further requests wait, where hearth can take them back. */
  private static final int MAX_RUNNING = 200;

  /** Shared with the rehearsal, which leaves a thread ready. */
  private static final Executor THREADS =
      new ThreadPoolExecutor(1, Integer.MAX_VALUE, 10, TimeUnit.SECONDS, new SynchronousQueue<>());

  private final InputStream input;
  private final OutputStream output;
  private final BooleanSupplier takeTicket;
  private final Map<Integer, Exchange> open = new ConcurrentHashMap<>();
  private final Queue<Exchange> waiting = new ArrayDeque<>();
  private int running;
  private Handler handler;

  public Connection(InputStream input, OutputStream output, BooleanSupplier takeTicket) {
    this.input = new BufferedInputStream(input);
    this.output = output;
    this.takeTicket = takeTicket;
  }

  /** Returns when hearth has closed the connection. */
  public void serve(Handler.Loader loader) {
    send(Frame.of(Kind.READY, 0, Frame.EMPTY));
    for (Frame frame; (frame = receive()) != null; ) {
      switch (frame.kind()) {
        case LOAD -> load(loader, frame.payload());
        case REQUEST -> enqueue(new Exchange(frame, this::send));
        default -> {
          Exchange exchange = open.get(frame.id());
          if (exchange != null) {
            exchange.receive(frame);
          }
        }
      }
    }
  }

  public synchronized void awaitIdle() throws InterruptedException {
    while (running > 0) {
      wait();
    }
  }

  private void load(Handler.Loader loader, byte[] order) {
    try {
      handler = loader.load(order);
      send(Frame.of(Kind.LOADED, 0, Frame.EMPTY));
    } catch (Throwable error) {
      fail(0, error);
    }
  }

  private synchronized void enqueue(Exchange exchange) {
    open.put(exchange.id(), exchange);
    waiting.add(exchange);
    startWaiting();
  }

  private synchronized void finish(Exchange exchange) {
    open.remove(exchange.id(), exchange);
    running--;
    startWaiting();
    notifyAll();
  }

  private void startWaiting() {
    while (running < MAX_RUNNING && !waiting.isEmpty()) {
      Exchange exchange = waiting.remove();
      if (takeTicket.getAsBoolean()) {
        running++;
        THREADS.execute(() -> run(exchange));
      } else {
        open.remove(exchange.id());
        send(Frame.of(Kind.SKIPPED, exchange.id(), Frame.EMPTY));
      }
    }
  }

  private void run(Exchange exchange) {
    long started = System.nanoTime();
    MarkedOutput.CURRENT.set(exchange);
    try {
      exchange.send(answer(exchange), started);
    } catch (Throwable error) {
      fail(exchange.id(), error);
    } finally {
      MarkedOutput.CURRENT.set(null);
      finish(exchange);
    }
  }

  private Reply answer(Exchange exchange) throws Exception {
    try {
      return handler.answer(exchange);
    } catch (Refusal refusal) {
      return refusal.reply();
    }
  }

  private void fail(int id, Throwable error) {
    send(Frame.of(Kind.FAILED, id, Failure.of(error, "").getMessage().getBytes(UTF_8)));
  }

  private Frame receive() {
    try {
      return Frame.read(input);
    } catch (IOException reset) {
      return null;
    }
  }

  private void send(Frame frame) {
    byte[] bytes = frame.encode();
    synchronized (output) {
      try {
        output.write(bytes);
      } catch (IOException closed) {
        // hearth has gone, which the reading thread is about to see.
      }
    }
  }
}
