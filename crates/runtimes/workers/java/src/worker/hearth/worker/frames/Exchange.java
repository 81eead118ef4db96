package hearth.worker.frames;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;

/** One request and its reply, with the flow control of both bodies. */
public final class Exchange {
  /** A function is given the whole body at once. */
  private static final int MAX_BODY_MIB = 100;

  private static final int WINDOW = 256 * 1024;
  private static final int CHUNK = 64 * 1024;

  private final Frame request;
  private final Consumer<Frame> output;
  private final String[] head;

  /** Holds no more than has been granted. */
  private final BlockingQueue<Frame> incoming = new LinkedBlockingQueue<>();

  private final Semaphore credit = new Semaphore(WINDOW);
  private volatile boolean isCancelled;

  Exchange(Frame request, Consumer<Frame> output) {
    this.request = request;
    this.output = output;
    head = new String(request.payload(), 0, request.argument(), ISO_8859_1).split("\n", -1);
  }

  int id() {
    return request.id();
  }

  public String method() {
    return head[0];
  }

  /** The path with its query. */
  public String target() {
    return head[1];
  }

  public List<Header> headers() {
    List<Header> headers = new ArrayList<>();
    for (int at = 2; at + 1 < head.length; at += 2) {
      headers.add(new Header(head[at], head[at + 1]));
    }
    return headers;
  }

  /** The first value under a name in lower case, or null. */
  public String header(String name) {
    for (int at = 2; at + 1 < head.length; at += 2) {
      if (head[at].equals(name)) {
        return head[at + 1];
      }
    }
    return null;
  }

  public byte[] readBody() throws InterruptedException, Refusal {
    if (!request.more()) {
      return Arrays.copyOfRange(request.payload(), request.argument(), request.payload().length);
    }
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    for (int grant = WINDOW; ; ) {
      if (grant > 0) {
        output.accept(new Frame(Kind.CREDIT, id(), false, 0, grant, 0, Frame.EMPTY));
      }
      Frame data = incoming.take();
      if (isCancelled) {
        throw new Refusal(400, "the caller went away before the end of the request's body");
      }
      body.writeBytes(data.payload());
      if (body.size() > MAX_BODY_MIB * 1024 * 1024) {
        throw new Refusal(413, "the request's body is longer than " + MAX_BODY_MIB + " MiB");
      }
      if (!data.more()) {
        return body.toByteArray();
      }
      grant = data.payload().length;
    }
  }

  /** Takes a DATA, CREDIT or CANCEL from the connection's thread. */
  void receive(Frame frame) {
    switch (frame.kind()) {
      case DATA -> incoming.add(frame);
      case CREDIT -> credit.release(frame.argument());
      case CANCEL -> {
        isCancelled = true;
        // Ends both kinds of wait.
        incoming.add(frame);
        credit.release(WINDOW);
      }
      default -> throw new IllegalStateException("hearth sent " + frame.kind() + " out of turn");
    }
  }

  /** {@code started} is a reading of {@link System#nanoTime}. */
  void send(Reply reply, long started) throws IOException, Failure {
    try (InputStream body = reply.body()) {
      byte[] fields = Heads.of(reply);
      int length = method().equals("HEAD") || !Heads.hasBody(reply) ? 0 : reply.length();
      boolean isWhole = length != Reply.UNKNOWN_LENGTH && length <= WINDOW;
      byte[] payload = Arrays.copyOf(fields, fields.length + (isWhole ? length : 0));
      body.readNBytes(payload, fields.length, payload.length - fields.length);
      int elapsed = (int) ((System.nanoTime() - started + 999) / 1000);
      output.accept(
          new Frame(
              Kind.RESPONSE, id(), !isWhole, reply.status(), fields.length, elapsed, payload));
      if (!isWhole) {
        stream(body);
      }
    }
  }

  private void stream(InputStream body) throws IOException {
    byte[] buffer = new byte[CHUNK];
    for (int count; !isCancelled && (count = body.read(buffer)) >= 0; ) {
      for (int sent = 0; sent < count; ) {
        int end = sent + takeCredit(count - sent);
        if (isCancelled) {
          break;
        }
        output.accept(
            new Frame(Kind.DATA, id(), true, 0, 0, 0, Arrays.copyOfRange(buffer, sent, end)));
        sent = end;
      }
    }
    output.accept(Frame.of(Kind.DATA, id(), Frame.EMPTY));
  }

  /** Waits for some, since hearth may grant less than is wanted. */
  private int takeCredit(int wanted) {
    credit.acquireUninterruptibly();
    int further = Math.min(wanted - 1, credit.availablePermits());
    credit.acquireUninterruptibly(further);
    return 1 + further;
  }
}
