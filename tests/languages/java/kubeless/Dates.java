package io.kubeless;

import org.joda.time.LocalDate;

public class Dates {
  public String next(Event event, Context context) {
    if (event.Data.isEmpty()) {
      return null;
    }
    String day = LocalDate.parse(event.Data).plusDays(1).toString();
    return String.join(
        "|",
        day,
        event.EventID,
        event.EventTime,
        context.functionName,
        context.timeout,
        context.runtime);
  }
}
