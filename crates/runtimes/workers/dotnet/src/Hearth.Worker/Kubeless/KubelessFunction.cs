using System.Diagnostics;
using System.Reflection;
using System.Text.Json;
using Kubeless.Functions;
using Microsoft.AspNetCore.Http;

namespace Hearth.Worker;

/// <summary>Kubeless's convention: the handler <c>class.method</c>, which takes an event and a context.</summary>
internal sealed class KubelessFunction
{
    private static readonly Type[] Arguments = [typeof(Event), typeof(Context)];

    private readonly Handler _handler;
    private readonly Func<object?> _instantiate;
    private readonly Context _context;
    private readonly Metrics _metrics;
    private readonly Func<string, object?> _parseJson;
    private readonly Replies _replies;

    public KubelessFunction(LoadOrder order)
    {
        string? Variable(string name) => order.Variables.GetValueOrDefault(name);

        var classes = new Classes(order.Code, Variable("ASSEMBLY_NAME"));
        _handler = FindHandler(classes, order.Entrypoint);
        _instantiate = _handler.PlainFactory();
        _context = new Context(
            Variable("MOD_NAME"),
            Variable("FUNC_HANDLER"),
            Variable("FUNC_PORT"),
            Variable("FUNC_TIMEOUT"),
            Variable("FUNC_RUNTIME"),
            Variable("FUNC_MEMORY_LIMIT"));
        _metrics = new Metrics(_context);
        // The images before 3.1 read and wrote JSON with Json.NET.
        var isVersion2 = _context.Runtime?.StartsWith("dotnetcore2", StringComparison.Ordinal) ?? false;
        _parseJson = (isVersion2 ? JsonNetParser(classes) : null) ?? (text => JsonSerializer.Deserialize<object>(text));
        _replies = isVersion2 ? Replies.WithFields : Replies.Standard;
    }

    public Task Handle(HttpContext http)
    {
        var (request, response) = (http.Request, http.Response);
        response.Headers.AccessControlAllowOrigin = "*";
        return (request.Method, request.Path.Value) switch
        {
            ("GET", "/healthz") => Task.CompletedTask,
            ("GET", "/metrics") =>
                Replies.WriteText(response, _metrics.Render(), "text/plain; version=0.0.4; charset=utf-8"),
            ("OPTIONS", _) when request.Headers.AccessControlRequestMethod.Count > 0 => AllowWhatIsAsked(http),
            _ => Call(http),
        };
    }

    private static Handler FindHandler(Classes classes, string entrypoint)
    {
        // A folder in the handler says where the source was, which no longer matters.
        var handler = Path.GetFileName(entrypoint);
        var dot = handler.LastIndexOf('.');
        if (dot <= 0 || dot == handler.Length - 1)
        {
            throw new LoadException($"the handler \"{entrypoint}\" must have the form class.method");
        }
        var (name, method) = (handler[..dot], handler[(dot + 1)..]);
        var type = classes.Find(name) ?? throw new LoadException(
            $"there is no class {name}; the handler must name a class with {method}(Event, Context), of which the code has "
            + Classes.List(classes.Where(type => Handler.Find(type, method, Arguments) is not null)));
        return new Handler(type, method, Arguments);
    }

    /// <summary>Only a function that has Json.NET can name its types, so its own copy does the parsing.</summary>
    private static Func<string, object?>? JsonNetParser(Classes classes) => classes.Dependency("Newtonsoft.Json")
        ?.GetType("Newtonsoft.Json.JsonConvert")
        ?.GetMethod("DeserializeObject", genericParameterCount: 0, [typeof(string)])
        ?.CreateDelegate<Func<string, object?>>();

    private static Task AllowWhatIsAsked(HttpContext http)
    {
        http.Response.StatusCode = StatusCodes.Status204NoContent;
        http.Response.Headers.AccessControlAllowMethods = http.Request.Headers.AccessControlRequestMethod;
        http.Response.Headers.AccessControlAllowHeaders = http.Request.Headers.AccessControlRequestHeaders;
        return Task.CompletedTask;
    }

    private async Task Call(HttpContext http)
    {
        var startedAt = Stopwatch.GetTimestamp();
        var status = StatusCodes.Status500InternalServerError;
        try
        {
            var result = await _handler.Call(_instantiate(), [EventFor(http.Request), _context]);
            await _replies.Write(http, result);
            status = StatusCodes.Status200OK;
        }
        catch (Exception error)
            when (IsCancellation(error) && !http.RequestAborted.IsCancellationRequested && !http.Response.HasStarted)
        {
            // Kubeless takes any cancellation for a timeout, such as that of a call that the function made.
            Console.Error.WriteLine(Failures.Describe(error));
            status = http.Response.StatusCode = StatusCodes.Status408RequestTimeout;
        }
        finally
        {
            _metrics.Record(status, Stopwatch.GetElapsedTime(startedAt).TotalSeconds);
        }
    }

    private static bool IsCancellation(Exception error) =>
        error is OperationCanceledException or TargetInvocationException { InnerException: OperationCanceledException };

    private Event EventFor(HttpRequest request)
    {
        var isJson = request.Body.Length > 0 && request.ContentType?.Contains("application/json") == true;
        using var reader = new StreamReader(request.Body, leaveOpen: true);
        var text = reader.ReadToEnd();
        // For a handler that wants the bytes, or the form.
        request.Body.Position = 0;
        var headers = request.Headers;
        return new Event(
            isJson ? _parseJson(text) : text,
            headers["event-id"],
            headers["event-type"],
            headers["event-time"],
            headers["event-namespace"],
            new Extensions(request));
    }
}
