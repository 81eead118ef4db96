using System.Reflection;
using Fission.DotNet.Common;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.DependencyInjection;

namespace Hearth.Worker;

/// <summary>Fission's convention: a class with <c>Execute(FissionContext)</c>.</summary>
internal sealed class FissionFunction
{
    private const string DefaultClass = "MyFunction";
    private const string Method = "Execute";
    private static readonly Type[] Arguments = [typeof(FissionContext), typeof(ILogger)];

    private readonly Handler _handler;
    private readonly Func<HttpContext, object?> _instantiate;
    private readonly CorsPolicy _cors = new();
    private readonly ConsoleLogger _logger = new();

    public FissionFunction(LoadOrder order)
    {
        var type = FindClass(new Classes(order.Code, assembly: null), order.Entrypoint);
        _handler = new Handler(type, Method, Arguments);
        Hook(type, "SetCorsPolicy")?.Invoke(null, [_cors]);
        if (Hook(type, "ConfigureServices") is { } configure && !_handler.IsStatic)
        {
            _instantiate = InjectingFactory(type, configure);
        }
        else
        {
            var create = _handler.PlainFactory();
            _instantiate = _ => create();
        }
    }

    public async Task Handle(HttpContext http)
    {
        if (HttpMethods.IsOptions(http.Request.Method))
        {
            _cors.AnswerPreflight(http.Response.Headers);
            return;
        }
        _cors.AllowOrigin(http.Response.Headers);
        object? result;
        try
        {
            result = await _handler.Call(_instantiate(http), [Contexts.For(http.Request), _logger]);
        }
        catch (Exception error)
        {
            // Fission's image answers so, and it is the only way in which its functions can refuse a request.
            Console.Error.WriteLine(Failures.Describe(error));
            http.Response.StatusCode = StatusCodes.Status400BadRequest;
            await Replies.WriteText(http.Response, error.Message);
            return;
        }
        await (HtmlIn(result) is { } html
            ? Replies.WriteText(http.Response, html, "text/html; charset=utf-8")
            : Replies.Standard.Write(http, result));
    }

    private static Type FindClass(Classes classes, string name)
    {
        if (classes.Find(name == "" ? DefaultClass : name) is { } named)
        {
            return named;
        }
        var candidates = classes.Where(HasExecute);
        return name == "" && candidates is [var only] ? only : throw new LoadException(
            $"there is no class {(name == "" ? DefaultClass : name)}; the entrypoint must name a class with "
            + $"{Method}(FissionContext), of which the code has {Classes.List(candidates)}");
    }

    private static bool HasExecute(Type type) =>
        Handler.Find(type, Method, Arguments) is { } method
        && (method.IsStatic || !type.IsAbstract)
        && method.GetParameters() is [var first, ..]
        && first.ParameterType.IsAssignableTo(typeof(FissionContext));

    private static MethodInfo? Hook(Type type, string name) =>
        type.GetMethod(name, BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic);

    private static Func<HttpContext, object?> InjectingFactory(Type type, MethodInfo configure)
    {
        var services = new ServiceCollection();
        configure.Invoke(null, [services]);
        var provider = services.AddTransient(type).BuildServiceProvider();
        return http =>
        {
            var scope = provider.CreateAsyncScope();
            http.Response.RegisterForDisposeAsync(scope);
            return scope.ServiceProvider.GetRequiredService(type);
        };
    }

    private static string? HtmlIn(object? result) => result switch
    {
        string text when text.AsSpan().TrimStart().StartsWith("<!DOCTYPE html", StringComparison.OrdinalIgnoreCase) => text,
        not null when result.GetType() is { Name: "HtmlResult" } type =>
            type.GetProperty("Content")?.GetValue(result) as string,
        _ => null,
    };
}
