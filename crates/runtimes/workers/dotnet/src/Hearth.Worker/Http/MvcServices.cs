using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Http.Features;
using Microsoft.AspNetCore.Mvc;
using Microsoft.AspNetCore.Mvc.Abstractions;
using Microsoft.AspNetCore.Routing;
using Microsoft.Extensions.DependencyInjection;

namespace Hearth.Worker;

/// <summary>The services that ASP.NET's result types need. They are slow to make, so are made on first use.</summary>
internal sealed class MvcServices : IServiceProvidersFeature
{
    private static readonly Lazy<IServiceProvider> Shared = new(Create);

    private IServiceProvider? _replacement;

    public IServiceProvider RequestServices
    {
        get => _replacement ?? Shared.Value;
        set => _replacement = value;
    }

    public static Task Execute(IActionResult result, HttpContext http) =>
        result.ExecuteResultAsync(new ActionContext(http, new RouteData(), new ActionDescriptor()));

    private static ServiceProvider Create()
    {
        var services = new ServiceCollection();
        services.AddLogging().AddMvcCore();
        return services.BuildServiceProvider();
    }
}
