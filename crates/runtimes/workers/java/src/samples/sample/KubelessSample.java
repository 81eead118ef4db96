package sample;

import io.kubeless.Context;
import io.kubeless.Event;

/** Rehearsed in a pooled worker. */
public final class KubelessSample {
  public String handle(Event event, Context context) {
    return Idioms.use(event.Data + context.functionName);
  }
}
