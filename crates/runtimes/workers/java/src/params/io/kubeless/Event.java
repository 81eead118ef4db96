package io.kubeless;

/**
 * A call's body and headers. Kubeless's fields are package-private, which would shut out a handler
 * that has another class loader.
 */
public class Event {
  public String Data;
  public String EventID;
  public String EventType;
  public String EventTime;
  public String EventNamespace;

  public Event(String data, String id, String type, String time, String namespace) {
    Data = data;
    EventID = id;
    EventType = type;
    EventTime = time;
    EventNamespace = namespace;
  }
}
