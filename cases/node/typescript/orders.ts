interface Order {
  id: string;
  quantity: number;
}

enum Limit {
  PerOrder = 10,
}

function check(order: Order): void {
  if (order.quantity > Limit.PerOrder) {
    throw new RangeError(`order ${order.id} is too large`); // refused
  }
}

function submit(orders: Order[]): void {
  for (const order of orders) {
    check(order);
  }
}

submit([{ id: "a1", quantity: 12 }]);
