# Asks OpenShift's cloud credential operator for a Secret that allows the actions in
# iam-policy.json. ec2:DescribeInstances is left out, because on OpenShift lbsteward reads the
# cluster's ID from the Infrastructure object.
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: lbsteward
  namespace: openshift-cloud-credential-operator
spec:
  secretRef: {name: lbsteward-aws, namespace: lbsteward-system}
  serviceAccountNames: [lbsteward]
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: AWSProviderSpec
    statementEntries:
      - effect: Allow
        action:
          - ec2:DescribeNetworkInterfaces
          - ec2:DescribeSecurityGroups
          - ec2:DescribeSubnets
          - ec2:DescribeVpcs
          - ec2:GetManagedPrefixListEntries
          - elasticloadbalancing:DescribeInstanceHealth
          - elasticloadbalancing:DescribeListeners
          - elasticloadbalancing:DescribeLoadBalancerAttributes
          - elasticloadbalancing:DescribeLoadBalancerPolicies
          - elasticloadbalancing:DescribeLoadBalancers
          - elasticloadbalancing:DescribeRules
          - elasticloadbalancing:DescribeSSLPolicies
          - elasticloadbalancing:DescribeTags
          - elasticloadbalancing:DescribeTargetGroupAttributes
          - elasticloadbalancing:DescribeTargetGroups
          - elasticloadbalancing:DescribeTargetHealth
        resource: "*"
      - effect: Allow
        action: [elasticloadbalancing:AddTags, elasticloadbalancing:RemoveTags]
        resource: "arn:*:elasticloadbalancing:*:*:*"
        policyCondition: &no-ownership-tags
          ForAllValues:StringNotLike:
            aws:TagKeys:
              - kubernetes.io/*
              - KubernetesCluster
              - elbv2.k8s.aws/*
              - service.k8s.aws/*
              - ingress.k8s.aws/*
              - gateway.k8s.aws.*
          "Null":
            aws:TagKeys: "false"
      - effect: Allow
        action: [ec2:CreateTags, ec2:DeleteTags]
        resource: "arn:*:ec2:*:*:security-group/*"
        policyCondition: *no-ownership-tags
