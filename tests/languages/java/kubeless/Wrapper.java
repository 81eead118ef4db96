package io.kubeless;

import io.vertx.core.json.JsonObject;

public class Wrapper {
  public String wrap(Event event, Context context) {
    return new JsonObject().put("data", event.Data).put("id", event.EventID).encode();
  }
}
