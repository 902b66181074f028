var Limit;
(function (Limit) {
    Limit[Limit["PerOrder"] = 10] = "PerOrder";
})(Limit || (Limit = {}));
function check(order) {
    if (order.quantity > Limit.PerOrder) {
        throw new RangeError("order ".concat(order.id, " is too large"));
    }
}
function submit(orders) {
    for (var _i = 0, orders_1 = orders; _i < orders_1.length; _i++) {
        var order = orders_1[_i];
        check(order);
    }
}
submit([{ id: "a1", quantity: 12 }]);
//# sourceMappingURL=orders.js.map